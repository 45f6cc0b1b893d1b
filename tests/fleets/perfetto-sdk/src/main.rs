//! Writes a trace with Perfetto's own SDK to standard output. Every event is given its time, so that its table
//! is known: `pftrace.rs` among the end-to-end tests has it.

use std::error::Error;
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use perfetto_sdk::heap_buffer::HeapBuffer;
use perfetto_sdk::pb_msg::{PbMsg, PbMsgWriter};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use perfetto_sdk::protos::config::data_source_config::DataSourceConfig;
use perfetto_sdk::protos::config::trace_config::{
    TraceConfig, TraceConfigBufferConfig, TraceConfigDataSource,
};
use perfetto_sdk::protos::config::track_event::track_event_config::TrackEventConfig;
use perfetto_sdk::tracing_session::TracingSession;
use perfetto_sdk::track_event::{
    EventContext, TrackEvent, TrackEventCounter, TrackEventDebugArg as Argument, TrackEventFlow,
    TrackEventTimestamp, TrackEventTrack,
};
use perfetto_sdk::{
    track_event_begin, track_event_categories, track_event_counter, track_event_end,
    track_event_instant,
};

track_event_categories! {
    pub mod perfetto_te_ns {
        ("shop", "Requests", []),
        ("db", "Queries", []),
    }
}

fn config() -> Result<Vec<u8>, Box<dyn Error>> {
    let writer = PbMsgWriter::new();
    let buffer = HeapBuffer::new(writer.stream_writer());
    let mut msg = PbMsg::new(&writer)?;
    TraceConfig { msg: &mut msg }
        .set_buffers(|it: &mut TraceConfigBufferConfig| _ = it.set_size_kb(1024))
        .set_data_sources(|source: &mut TraceConfigDataSource| {
            source.set_config(|it: &mut DataSourceConfig| {
                it.set_name("track_event");
                it.set_track_event_config(|it: &mut TrackEventConfig| {
                    _ = it.set_enabled_categories("*")
                });
            });
        });
    msg.finalize();
    let mut bytes = vec![0; writer.stream_writer().get_written_size()];
    buffer.copy_into(&mut bytes);
    Ok(bytes)
}

fn serve(number: u64, origin: Duration, uploads: &TrackEventTrack, depth: &TrackEventTrack) {
    let at = move |micros: u64| {
        TrackEventTimestamp::Boot(origin + Duration::from_micros(1000 * number + micros))
    };
    let flow = TrackEventFlow::process_scoped_flow(number + 1);
    track_event_begin!("shop", "request", |event: &mut EventContext| {
        event.set_timestamp(at(0)).set_flow(&flow);
        event.add_debug_arg("route", Argument::String(["/cart", "/pay"][number as usize % 2]));
        event.add_debug_arg("id", Argument::Uint64(number));
        event.add_debug_arg("balance", Argument::Int64(-5));
        event.add_debug_arg("ratio", Argument::Double(0.25));
        event.add_debug_arg("cached", Argument::Bool(true));
    });
    track_event_begin!("db", "query", |event: &mut EventContext| _ = event.set_timestamp(at(10)));
    track_event_instant!("db", "retry", |event: &mut EventContext| _ = event.set_timestamp(at(20)));
    track_event_end!("db", |event: &mut EventContext| _ = event.set_timestamp(at(40)));
    track_event_end!("shop", |event: &mut EventContext| _ = event.set_timestamp(at(100 + number)));
    track_event_begin!("shop", "upload", |event: &mut EventContext| {
        event.set_timestamp(at(50)).set_track(uploads);
    });
    track_event_counter!("shop", |event: &mut EventContext| {
        event.set_timestamp(at(60)).set_track(depth);
        event.set_counter(TrackEventCounter::Int64(number as i64 - 1));
    });
    thread::scope(|threads| {
        threads.spawn(|| {
            let flow = TrackEventFlow::process_scoped_flow(number + 1);
            track_event_begin!("shop", "mail", |event: &mut EventContext| {
                event.set_timestamp(at(200)).set_terminating_flow(&flow);
            });
            track_event_end!("shop", |event: &mut EventContext| _ = event.set_timestamp(at(207)));
        });
    });
    track_event_end!("shop", |event: &mut EventContext| {
        event.set_timestamp(at(550)).set_track(uploads);
    });
}

fn main() -> Result<(), Box<dyn Error>> {
    Producer::init(ProducerInitArgsBuilder::new().backends(Backends::IN_PROCESS).build());
    TrackEvent::init();
    perfetto_te_ns::register()?;
    let mut session = TracingSession::in_process()?;
    session.setup(&config()?);
    session.start_blocking();

    let process = TrackEventTrack::process_track_uuid();
    let uploads = TrackEventTrack::register_named_track("uploads", 0, process)?;
    let depth = TrackEventTrack::register_counter_track("depth", process)?;
    let origin = Duration::from_nanos(TrackEventTimestamp::now().timestamp());
    (0..4).for_each(|number| serve(number, origin, &uploads, &depth));

    session.stop_blocking();
    session.read_trace_blocking(|bytes, _| io::stdout().write_all(bytes).expect("stdout is open"));
    Ok(io::stdout().flush()?)
}
