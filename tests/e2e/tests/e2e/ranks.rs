//! Many processes, under the launchers that people use.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::{env, fs};

use tickscope::{marker, scope};
use tickscope_e2e::{MS, Table, Trace, profiled, sleep_ms, subject};

use crate::{get_killed, leaves};

#[test]
fn every_launchers_ranks_get_files_of_their_own() {
    let subject = profiled!(|| leaves(1)).outputs("plain.json.gz,r{rank}.ticks");
    for (rank, size) in [
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_NTASKS"),
        ("RANK", "WORLD_SIZE"),
    ] {
        let run = subject.env(size, "2").env(rank, "0").run();
        run.then_start(&subject.env(size, "2").env(rank, "1")).succeeded();
        assert_eq!(
            run.files(),
            ["plain.rank0.json.gz", "plain.rank1.json.gz", "r0.ticks", "r1.ticks"]
        );
        assert_eq!(run.table_of("r1.ticks").0["processes"][0]["rank"], 1);
        assert_eq!(
            subject.env(size, "1").env(rank, "0").run().files(),
            ["plain.json.gz", "r0.ticks"]
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn merging_many_captures_needs_few_descriptors_and_counts_each_once() {
    let run = subject!(|| {
        for _ in 0..256 {
            let _session = tickscope::init();
            leaves(10);
        }
        fs::copy("1.ticks", "copy.ticks").unwrap();
    })
    .outputs("{session}.ticks")
    .run();
    let command = format!(
        "ulimit -n 32; {} {} table *.ticks --format json",
        tickscope_e2e::runner().unwrap_or_default(),
        env!("CARGO_BIN_EXE_tickscope-under-test")
    );
    let output = std::process::Command::new("sh")
        .args(["-c", &command])
        .current_dir(run.path(""))
        .output()
        .unwrap();
    let table = Table::parse(&String::from_utf8(output.stdout).unwrap());
    assert_eq!((table.counts(["leaf"]), table.health("repeated")), ([2560], 1));
    assert_eq!(table.row("leaf").0["by_process"].as_array().unwrap().len(), 256);
}

/// Joins the job through the installed Open MPI, and gives its barrier.
#[cfg(target_os = "linux")]
fn join_mpi() -> impl Fn() {
    // SAFETY: the symbols are called with the signatures that the MPI standard gives them.
    unsafe {
        let library = libc::dlopen(c"libmpi.so.40".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        assert!(!library.is_null());
        let symbol = |name: &CStr| libc::dlsym(library, name.as_ptr());
        let init: extern "C" fn(*mut c_void, *mut c_void) -> i32 =
            std::mem::transmute(symbol(c"MPI_Init"));
        let barrier: extern "C" fn(*mut c_void) -> i32 =
            std::mem::transmute(symbol(c"MPI_Barrier"));
        let world = symbol(c"ompi_mpi_comm_world");
        assert_eq!(init(null_mut(), null_mut()), 0);
        move || assert_eq!(barrier(world), 0)
    }
}

#[test]
#[ignore = "needs mpirun and faketime; see tests/tools/install"]
#[cfg(target_os = "linux")]
fn under_mpirun_a_killed_rank_is_kept_and_a_clock_that_is_an_hour_behind_is_aligned() {
    let mpirun = "mpirun --allow-run-as-root --oversubscribe -n 4 --mca pml ob1 --mca btl self,tcp \
                  --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo";
    let skew = r#"if [ "$OMPI_COMM_WORLD_RANK" = 2 ]; then export DONT_FAKE_MONOTONIC=1 FAKETIME=-1h \
                  LD_PRELOAD="$(echo /usr/lib/*/faketime/libfaketimeMT.so.1)"; fi; exec "$@""#;
    let record =
        ["tickscope", "record", "--align", "barrier", "-o", "all.ticks,aligned.json,table", "--"];
    let launcher: Vec<_> = record
        .into_iter()
        .chain(mpirun.split_whitespace())
        .chain(["sh", "-c", skew, "-"])
        .collect();
    let mut run = profiled!(|| {
        let (barrier, rank) = (join_mpi(), env::var("OMPI_COMM_WORLD_RANK").unwrap());
        for _ in 0..5 {
            drop(tickscope::guard!("work"));
            barrier();
            marker!("barrier");
        }
        barrier();
        scope!("last");
        if rank == "3" {
            get_killed();
        }
        sleep_ms(1_000_000);
    })
    .start_under(&launcher);
    assert!(!run.status().success());
    let table = run.table_of("all.ticks");
    assert_eq!((table.counts(["work", "barrier"]), table.health("recovered")), ([20, 20], 4));

    let spread_of_last_barrier = |name| {
        let trace = Trace::open(&run.path(name));
        let barriers = trace.events("i", "barrier");
        let last_of = |process: &serde_json::Value| {
            Trace::extent(barriers.iter().rfind(|marker| marker["pid"] == process["pid"]).unwrap())
                .0
        };
        let times: Vec<_> = trace.events("M", "process_name").into_iter().map(last_of).collect();
        assert_eq!(times.len(), 4);
        times.iter().max().unwrap() - times.iter().min().unwrap()
    };
    run.cli(&["export", "all.ticks", "-o", "unaligned.json"]);
    assert!(spread_of_last_barrier("unaligned.json") > 3_500_000 * MS);
    assert!(
        spread_of_last_barrier("aligned.json") < 1_800_000 * MS,
        "nearer to nothing than to the hour"
    );
    let [found] = tickscope_e2e::tools::perfetto(
        &run.path("aligned.json"),
        ["select name from process where name like '%rank%' order by 1"],
    );
    assert_eq!(
        found
            .iter()
            .map(|process| process["name"].as_str().unwrap().rsplit(' ').next().unwrap())
            .collect::<Vec<_>>(),
        ["0", "1", "2", "3"]
    );
    let mut unknown = run.cli_with(&["table", "all.ticks", "--align", "nope"], &[]);
    assert_eq!(unknown.status().code(), Some(2));
}
