use core::hint::black_box;

use tickscope::{counter, firmware, marker, op, scope};

/// It starts no timer, so all that masks interrupts is the recorder.
#[allow(unsafe_code, reason = "the runtime finds it by its name")]
#[unsafe(export_name = "main")]
extern "C" fn start() -> ! {
    static DATA: [u8; 16] = [0; 16];
    let text = black_box("0123456789012345678901234567890123456789012345678901234567890123");
    // The first event, which starts the clock, is the longest. The last turns find the buffer full.
    for turn in 0..8 {
        marker!("texts", a = text, b = text, c = text);
        scope!("scope", turn);
        counter!("counter", u64::MAX);
        op!("OP", inputs = [DATA], output = DATA, firmware::keep_time());
        match turn {
            0 => firmware::drain(board::send),
            1 => {
                _ = firmware::try_drain(|bytes| {
                    board::send(bytes);
                    bytes.len()
                })
            }
            _ => {}
        }
    }
    board::exit(0)
}
