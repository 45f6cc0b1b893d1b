//! What recording costs. Every figure is exact, and `--nocapture` prints them.

use tickscope_firmware_tests::{BOARDS, Goal, image, masking};

use crate::table;

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_scope_takes_at_most_100_instructions() {
    for board in BOARDS {
        let ran = board.run("cost");
        let turns = ran.printed("turns") as f64;
        let instructions =
            |form| (ran.printed(form) as f64 / turns / board.cycles_per_instruction).round();
        for form in
            ["scope", "marker", "counter", "scope with a field", "operator", "draining a scope"]
        {
            println!("{}: {form}: {} instructions", board.triple, instructions(form));
        }
        // A dropped event would be cheaper.
        assert_eq!(table(&ran.stream, &ran.elf).assert_healthy().counts(["scope", "OP"]), [40, 40]);
        assert!((20.0..=100.0).contains(&instructions("scope")));
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_scope_takes_at_most_5_bytes_on_the_wire() {
    for board in BOARDS {
        let ran = board.run("wire");
        assert_eq!(
            table(&ran.stream, &ran.elf).assert_healthy().counts(["outer", "leaf"]),
            [1000, 3000]
        );
        println!("{}: {:.2} bytes a scope", board.triple, ran.stream.len() as f64 / 4000.0);
        assert!(ran.stream.len() <= 5 * 4000);
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn recording_takes_at_most_2_kib_of_flash_and_64_bytes_of_ram() {
    const BUFFER: u64 = 1024;
    for board in BOARDS {
        let [footprint, _] =
            [("footprint", "only_in_the_elf"), ("digits", "shortcut")].map(|(program, name)| {
                let [(flash, ram), (bare_flash, bare_ram)] =
                    [true, false].map(|on| image(&board.build(program, on)));
                let has_name = |bytes: &[u8]| {
                    bytes.windows(name.len()).any(|window| window == name.as_bytes())
                };
                let ran = board.run_elf(board.build(program, true), "");
                assert!(
                    has_name(&std::fs::read(&ran.elf).unwrap())
                        && !has_name(&flash)
                        && !has_name(&ran.stream)
                );
                let (flash, ram) = (flash.len() - bare_flash.len(), ram - bare_ram - BUFFER);
                println!("{}: {program}: {flash} bytes of flash, {ram} of RAM", board.triple);
                assert!(ram <= 64);
                flash
            });
        assert!(footprint <= 2048);
    }
}

#[test]
#[ignore = "needs the targets of tests/firmware/install"]
fn the_default_release_profile_takes_at_most_2_kib_of_flash_too() {
    for board in BOARDS {
        let [with, without] =
            [true, false].map(|on| image(&board.build_for(Goal::Speed, "footprint", on)).0.len());
        println!("{}: footprint by default: {} bytes of flash", board.triple, with - without);
        assert!(with - without <= 2048);
    }
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn no_event_and_no_drain_masks_interrupts_for_200_instructions() {
    for board in BOARDS {
        for program in ["masked", "masked_overwriting"] {
            let elf = board.build(program, true);
            let stretches = masking::stretches(&elf, &board.trace(&elf));
            let longest = stretches.iter().max().unwrap();
            println!(
                "{}: {program}: {} times, first {} and at most {longest} instructions",
                board.triple,
                stretches.len(),
                stretches[0]
            );
            assert!(stretches.len() > 50 && (20..200).contains(longest));
        }
    }
}
