//! `TICKSCOPE_EMIT_SPANS`: profiled scopes as other layers see them.

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
use tickscope::{profile, scope};
use tickscope_e2e::profiled;
use tracing::{info, info_span};
use tracing_subscriber::prelude::*;

use crate::futures::yield_once;
use crate::layer::Log;

#[profile(name = "fetch", fields(id, path = %path))]
async fn fetch(id: u32, path: &str) {
    yield_once().await;
    parse(&[1, 2]);
}

#[profile(name = "parse", fields(?bytes))]
fn parse(bytes: &[u8]) {
    let _plain = info_span!("plain").entered();
    scope!("check", is_valid = true);
    info!("inside");
}

#[test]
fn fmt_and_opentelemetry_see_parents_and_fields_and_our_counts_stay() {
    let subject = profiled!(|| {
        let (log, exporter) = (Log::default(), InMemorySpanExporter::default());
        let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
        let telemetry = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
        tracing_subscriber::registry()
            .with(log.layer())
            .with(telemetry)
            .with(tickscope::layer())
            .init();
        crate::futures::timer_runtime().block_on(fetch(7, "/a"));

        print!("{}", log.text());
        let spans = exporter.get_finished_spans().unwrap();
        for span in &spans {
            let parent =
                spans.iter().find(|other| other.span_context.span_id() == span.parent_span_id);
            let is_ours = |key: &str| ["id", "path", "bytes", "is_valid"].contains(&key);
            let fields = span.attributes.iter().filter(|field| is_ours(field.key.as_str()));
            let fields: String =
                fields.map(|field| format!(" {}={}", field.key, field.value)).collect();
            println!(
                "{} in {}{fields}",
                span.name,
                parent.map_or("nothing", |parent| &parent.name)
            );
        }
    });
    let (without, with) = (subject.run(), subject.env("TICKSCOPE_EMIT_SPANS", "on").run());
    assert_eq!(without.stdout(), " INFO plain: e2e::emitted_spans: inside\nplain in nothing\n");
    let expected = [
        " INFO fetch{id=7 path=/a}:parse{bytes=[1, 2]}:plain:check{is_valid=true}: e2e::emitted_spans: inside",
        "check in plain is_valid=true",
        "plain in parse",
        "parse in fetch bytes=[1, 2]",
        "fetch in nothing id=7 path=/a",
    ];
    assert_eq!(with.stdout().lines().collect::<Vec<_>>(), expected);
    for table in [without.table(), with.table()] {
        assert_eq!(
            table.assert_healthy().counts(["fetch", "parse", "plain", "check", "inside"]),
            [1; 5]
        );
        assert_eq!((table.rows().len(), table.row("fetch").get("polls")), (5, 2));
    }
}
