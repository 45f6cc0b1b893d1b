//! `op!` and `#[profile(op = …)]`, and the graphs that they give.

use std::sync::Barrier;
use std::thread;

use ndarray::{Array2, ArrayBase, Data, Dimension, s};
use serde_json::json;
use tickscope::{Operand, frame, op, profile};
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{MS, profiled, sleep_ms, subject};

use crate::cli::fails;

/// A tensor that is only a number.
pub(crate) fn id(number: u64) -> Operand {
    Operand::new(number, &[2, 3])
}

fn array<S: Data, D: Dimension>(array: &ArrayBase<S, D>) -> Operand {
    Operand::at(array.as_ptr(), array.shape())
}

fn ndarray_chain() {
    let (w, x) = (Array2::<f32>::ones((4, 6)), Array2::<f32>::ones((6, 2)));
    let mut y = op!(
        "MUL_MAT",
        name = "y",
        with = array,
        inputs = [&w, &x],
        flops = 96,
        bytes = 144,
        w.dot(&x)
    );
    op!("SCALE", with = array, inputs = [&y], output = &y, y *= 2.0);
    let (flat, lower) = (y.view().into_shape_with_order(8).unwrap(), y.slice(s![2.., ..]));
    let squares =
        op!("MUL", name = "squares", with = array, inputs = [&flat, &flat], &flat * &flat);
    let turned = op!(
        "COPY",
        name = format_args!("t{}", 1),
        with = array,
        inputs = [&lower.t()],
        lower.t().to_owned()
    );
    let sum = op!(
        "SUM",
        with = array,
        inputs = [&squares, &turned],
        output = (),
        squares.sum() + turned.sum()
    );
    assert_eq!(sum, 8.0 * 144.0 + 48.0);
}

#[test]
fn views_reshapes_and_in_place_operators_keep_the_chain() {
    let run = profiled!(ndarray_chain).run();
    let graph = run.graph(&["run.ticks"]);
    assert_eq!(graph.edges(), "y>SCALE SCALE>squares SCALE>squares SCALE>t1 squares>SUM t1>SUM");
    assert_eq!((graph.list("constants").len(), &graph.0["generations"]), (2, &json!([1, 1, 2, 1])));
    assert_eq!(
        [1, 3].map(|edge| &graph.list("edges")[edge]["shape"]),
        [&json!([8]), &json!([2, 2])]
    );
    let product = &graph.list("nodes")[0];
    assert_eq!(
        [&product["op"], &product["shape"], &product["flops"], &product["bytes"]],
        [&json!("MUL_MAT"), &json!([4, 2]), &json!(96), &json!(144)]
    );
    let table = run.table();
    assert_eq!(table.assert_healthy().row("MUL_MAT").0["kind"], "op");
    assert_eq!(table.row("MUL_MAT").0["total_ns"], product["duration_ns"]);
    let arguments =
        json!({"name": "y", "inputs": "4×6, 6×2", "output": "4×2", "bytes": 144, "flops": 96});
    assert_eq!(run.trace().only("X", "MUL_MAT")["args"], arguments);
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn the_timeline_shows_edges_as_flows() {
    let run = profiled!(ndarray_chain).outputs("trace.json").run();
    let [flows] = perfetto(
        &run.path("trace.json"),
        [
            "select group_concat(arrow, ' ') as arrows from (select a.name || '>' || b.name as arrow from flow \
          join slice as a on a.id = slice_out join slice as b on b.id = slice_in order by b.ts, a.ts)",
        ],
    );
    assert_eq!(flows, [json!({"arrows": "MUL_MAT>SCALE SCALE>MUL SCALE>COPY MUL>SUM COPY>SUM"})]);
}

#[test]
fn an_input_comes_from_the_latest_writer_of_any_part_of_it() {
    let run = profiled!(|| {
        let buffer = [0u8; 100];
        let write = |name: &str, part: &[u8]| op!("SET", name = name, output = part, ());
        let read =
            |name: &str, part: &[u8]| op!("GET", name = name, inputs = [part], output = (), ());
        write("whole", &buffer);
        write("middle", &buffer[40..60]);
        read("front", &buffer[..40]);
        read("back", &buffer[60..]);
        read("across", &buffer[30..70]);
        write("again", &buffer);
        read("reused", &buffer[45..50]);
    })
    .run();
    assert_eq!(
        run.graph(&["run.ticks"]).edges(),
        "whole>front whole>back middle>across again>reused"
    );
}

#[test]
fn any_number_of_inputs_and_dimensions_are_kept() {
    let run = profiled!(|| {
        let parts: Vec<_> = (0..2000).map(|number| op!("PART", id(number))).collect();
        op!("CONCAT", name = "x".repeat(2000), inputs = &parts, Operand::new(9000, &[2; 10]));
    })
    .run();
    let graph = run.graph(&["run.ticks"]);
    assert_eq!((graph.list("edges").len(), graph.names()[2000].len()), (2000, 2000));
    assert_eq!(graph.list("nodes")[2000]["shape"], json!([2, 2, 2, 2, 2, 2, 2, 8]));
    run.table().assert_healthy();
}

struct Tensor(u64);

fn describe(tensor: &Tensor) -> Operand {
    id(tensor.0)
}

#[profile(with = describe, domain = "net")]
impl Tensor {
    #[profile(op = "DIV", inputs = [self, other])]
    fn divide(&self, other: &Self) -> Result<Self, &'static str> {
        if other.0 == 1 {
            return Ok(Self(77));
        }
        Ok(Self(self.0.checked_div(other.0).ok_or("by zero")?))
    }

    #[profile(op = "NEG", name = "taken", inputs = [&self])]
    fn take(self) -> Option<Self> {
        Some(Self(self.0 + 1))
    }

    #[profile(op = "PICK", inputs = tensors.iter())]
    fn pick(tensors: &mut [Self]) -> &mut Self {
        assert!(!tensors.is_empty());
        &mut tensors[0]
    }

    #[profile(op = "CLEAR", inputs = [self], output = self)]
    fn clear(&mut self) {
        self.helper();
    }

    fn helper(&self) {}
}

#[test]
fn the_attribute_finds_the_output_however_the_function_returns() {
    let program = subject!(|| {
        let _session = tickscope::init();
        let early = Tensor(5).divide(&Tensor(1)).unwrap();
        assert!(early.divide(&Tensor(0)).is_err());
        let mut tensors = [early.take().unwrap()];
        Tensor::pick(&mut tensors).clear();
        assert_eq!(tensors[0].divide(&Tensor(2)).unwrap().0, 39);
    });
    let run = program.run();
    assert_eq!(
        run.graph(&["run.ticks"]).edges(),
        "divide>divide divide>taken taken>pick pick>clear clear>divide"
    );
    assert_eq!(
        run.table().assert_healthy().counts(["DIV", "NEG", "PICK", "CLEAR", "helper"]),
        [3, 1, 1, 1, 1]
    );
    assert_eq!(program.outputs("off").run().files(), [""; 0]);
}

#[test]
fn nothing_is_described_unless_it_is_recorded() {
    let program = subject!(|| {
        fn never(_: &Operand) -> Operand {
            panic!("described");
        }
        let _session = tickscope::init();
        tickscope::scope!("outer");
        let value =
            op!("ADD", name = never(&id(0)).shape().len(), with = never, inputs = [&id(1)], id(2));
        assert_eq!(value, id(2));
    });
    program.outputs("off").run();
    assert_eq!(program.env("TICKSCOPE_KINDS", "scope").run().table().names(), ["outer"]);
}

#[test]
fn an_operator_that_is_split_over_threads_is_one_node() {
    let run = profiled!(|| {
        let barrier = Barrier::new(3);
        frame!("step");
        thread::scope(|threads| {
            for worker in 1..=3 {
                let barrier = &barrier;
                threads.spawn(move || {
                    for (input, output) in [(1, 2), (2, 2)] {
                        op!("SPLIT", inputs = [id(input)], output = id(output), flops = 10, {
                            barrier.wait();
                            sleep_ms(10 * worker);
                        });
                        barrier.wait();
                    }
                });
            }
        });
        // A thread that comes late joins in, but the same work again is another operator.
        let late = || op!("LATE", inputs = [id(2)], id(3));
        late();
        thread::spawn(late).join().unwrap();
        late();
    })
    .run();
    let (graph, table) = (run.graph(&["run.ticks"]), run.table());
    assert_eq!(graph.edges(), "SPLIT>SPLIT SPLIT>LATE SPLIT>LATE");
    assert_eq!(
        (graph.figures("threads"), &graph.list("nodes")[0]["flops"]),
        (vec![3, 3, 2, 1], &json!(30))
    );
    let durations = graph.figures("duration_ns");
    assert!(durations[0] >= 30 * MS && durations[1] >= 30 * MS);
    assert_eq!(
        (table.counts(["SPLIT"]), table.row("SPLIT").get("total_ns")),
        ([2], durations[0] + durations[1])
    );
}

#[test]
fn of_nested_operators_the_graph_has_the_outermost() {
    let program = profiled!(|| {
        let first = op!("BLOCK", inputs = [id(1)], op!("INNER", inputs = [id(1)], id(2)));
        op!("NEXT", inputs = [first], id(3));
        assert!(tickscope::stats().rows().iter().any(|row| row.name == "NEXT" && row.count == 1));
    });
    let run = program.run();
    assert_eq!(
        (run.graph(&["run.ticks"]).edges().as_str(), run.table().counts(["INNER"])),
        ("BLOCK>NEXT", [1])
    );
    assert_eq!(
        program.env("TICKSCOPE_FILTER", "-*/BLOCK").run().graph(&["run.ticks"]).edges(),
        "INNER>NEXT"
    );
}

#[test]
fn an_output_that_is_read_before_another_operator_gets_its_address_is_not_that_ones_piece() {
    let run = profiled!(|| {
        let (running, freed) = (Barrier::new(2), Barrier::new(2));
        thread::scope(|threads| {
            threads.spawn(|| {
                op!("FFT", inputs = [id(2)], (running.wait(), freed.wait(), id(10)).2);
                op!("LATE", inputs = [id(10)], id(21));
            });
            op!("FFT", inputs = [id(1)], (running.wait(), id(10)).1);
            op!("EARLY", inputs = [id(10)], id(20));
            freed.wait();
        });
    })
    .run();
    let graph = run.graph(&["run.ticks"]);
    assert_eq!((graph.names().len(), graph.list("edges").len()), (4, 2));
    assert_ne!(graph.list("edges")[0]["from"], graph.list("edges")[1]["from"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_default_frame_is_the_last_complete_one_of_the_innermost_row() {
    let run = profiled!(|| {
        frame!("epoch");
        for step in 0..300 {
            let frame = || {
                frame!("step");
                op!("READ", name = step, inputs = [id(2)], id(1));
                op!("WRITE", inputs = [id(1)], id(2));
                if step == 299 {
                    std::process::exit(0);
                }
            };
            frame();
        }
    })
    .outputs("run.ticks,dag-json:on-exit.json")
    .run();
    let last = run.graph(&["run.ticks"]);
    assert_eq!(
        (&last.0["frame"], last.edges().as_str(), last.list("constants").len()),
        (&json!(298), "298>WRITE", 1)
    );
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&run.read("on-exit.json")).unwrap(),
        last.0
    );
    assert_eq!(run.graph(&["run.ticks", "--frame", "7"]).names(), ["7", "WRITE"]);
    assert!(
        run.cli(&["dag", "run.ticks", "--frame", "299"])
            .stdout()
            .contains("frame 299 is unfinished")
    );
    fails(
        &run,
        &["dag", "run.ticks", "--frame", "300"],
        "the first with any is 0, and the last is 299",
    );
}

#[test]
fn frames_that_run_side_by_side_keep_their_own_operators() {
    let run = profiled!(|| {
        let barrier = Barrier::new(2);
        let work = |base: u64| {
            frame!("request");
            for step in 0..3 {
                barrier.wait();
                op!("STEP", name = base + step, inputs = [id(base + step)], id(base + step + 1));
            }
        };
        thread::scope(|threads| _ = [10, 20].map(|base| threads.spawn(move || work(base))));
    })
    .run();
    let mut edges = ["0", "1"].map(|frame| run.graph(&["run.ticks", "--frame", frame]).edges());
    edges.sort();
    assert_eq!(edges, ["10>11 11>12", "20>21 21>22"]);
}

#[test]
#[cfg(not(feature = "perf-events"))]
fn counters_without_the_feature_get_a_line() {
    let run = profiled!(ndarray_chain).env("TICKSCOPE_PERF", "page-faults").run();
    run.said("feature `perf-events`");
    assert_eq!(run.graph(&["run.ticks"]).names().len(), 5);
}

#[test]
#[cfg(feature = "perf-events")]
#[ignore = "needs a kernel that allows perf_event_open"]
fn counters_are_summed_over_threads_and_a_missing_one_is_named() {
    const PAGES: u64 = 1000;
    let run = profiled!(|| {
        let barrier = Barrier::new(2);
        let touch = || {
            // SAFETY: it maps new memory, and writes only inside that.
            op!("TOUCH", output = id(1), unsafe {
                let (size, access) = (4096 * PAGES as usize, libc::PROT_READ | libc::PROT_WRITE);
                let pages = libc::mmap(
                    std::ptr::null_mut(),
                    size,
                    access,
                    libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                    -1,
                    0,
                );
                libc::madvise(pages, size, libc::MADV_NOHUGEPAGE);
                barrier.wait();
                (0..size).step_by(4096).for_each(|at| pages.cast::<u8>().add(at).write_volatile(1));
            });
        };
        thread::scope(|threads| _ = [threads.spawn(touch), threads.spawn(touch)]);
    })
    .env("TICKSCOPE_PERF", "Page-Faults*4096, task-clock, bogus, cycles")
    .run();
    run.said("\"bogus\": it is not understood");
    let graph = run.graph(&["run.ticks"]);
    let (events, duration) = (&graph.list("nodes")[0]["events"], graph.figures("duration_ns")[0]);
    let faults = events["page-faults"]["count"].as_u64().unwrap();
    assert!((2 * PAGES..2 * PAGES + 50).contains(&faults), "{faults}");
    assert_eq!(events["page-faults"]["bytes"], 4096 * faults);
    assert_eq!(
        events["page-faults"]["bytes_per_second"].as_f64().map(f64::round),
        Some((4096e9 * faults as f64 / duration as f64).round())
    );
    assert!(events["task-clock"]["count"].as_u64() > Some(0));
    // Which of the two holds depends on the machine.
    assert_ne!(events["cycles"].is_object(), run.stderr().contains("without \"cycles\""));
    assert!(
        run.cli(&["dag", "run.ticks", "--metric", "page-faults:bandwidth", "-o", "dag-svg:-"])
            .stdout()
            .contains("iB/s")
    );
}
