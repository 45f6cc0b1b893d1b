//! `bevy_ecs` on its multi-threaded executor. It makes one span for each system, and keeps it.

use bevy_ecs::batching::BatchingStrategy;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{MultiThreadedExecutor, ScheduleLabel};
use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};
use serde_json::json;
use tickscope_e2e::{MODES, MS, Trace, profiled, sleep_ms};

use crate::install;

const FRAMES: u64 = 20;
const SLOW_FRAME: u64 = 12;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Update;

#[derive(Resource, Default)]
struct Frame(u64);

#[derive(Component)]
struct Body;

#[tickscope::profile]
fn collide(is_crowded: bool) {
    sleep_ms(if is_crowded { 60 } else { 2 });
}

fn physics(frame: Res<Frame>) {
    collide(frame.0 == SLOW_FRAME);
}

fn audio() {
    sleep_ms(1);
}

fn spawn(mut commands: Commands) {
    commands.spawn(Body);
}

fn autosave() {}

fn never() {}

fn game() {
    install();
    let (mut world, mut schedule) = (World::new(), Schedule::new(Update));
    schedule.set_executor(MultiThreadedExecutor::new()).add_systems((
        physics,
        audio,
        spawn,
        autosave.run_if(|frame: Res<Frame>| frame.0.is_multiple_of(5)),
        never.run_if(|| false),
    ));
    for frame in 0..FRAMES {
        tickscope::frame!("frame");
        world.insert_resource(Frame(frame));
        schedule.run(&mut world);
    }
    assert_eq!(world.query::<&Body>().iter(&world).count() as u64, FRAMES);
}

fn named(system: &str) -> serde_json::Value {
    json!({"name": format!("frameworks::bevy::{system}")})
}

#[test]
fn each_run_of_a_system_is_one_call_under_its_name() {
    let subject = profiled!(game);
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        let table = run.table();
        let systems = table.assert_healthy().row("system");
        assert_eq!(
            ["physics", "audio", "spawn", "autosave"]
                .map(|system| systems.group(named(system)).get("count")),
            [FRAMES, FRAMES, FRAMES, FRAMES / 5],
            "{mode}"
        );
        assert!(systems.groups().all(|group| group.0["fields"] != named("never")), "{mode}");
        for key in ["count", "self_ns"] {
            let sum: u64 = systems.groups().map(|group| group.get(key)).sum();
            assert_eq!(sum, systems.get(key), "{mode} {key}");
        }
        assert_eq!(systems.0["kind"], "scope");
        assert_eq!(table.row("system_commands").group(named("spawn")).get("count"), FRAMES);
        assert_eq!(table.row("schedule").group(json!({"name": "Update"})).get("count"), FRAMES);

        let physics = systems.group(named("physics"));
        assert!(physics.get("min_ns") >= 2 * MS && physics.get("max_ns") >= 60 * MS, "{mode}");
        assert_eq!(
            physics.get("total_ns") - physics.get("self_ns"),
            table.row("collide").get("total_ns"),
            "{mode}"
        );
        let stacks = run.stacks();
        let mut callers = stacks.iter().filter(|stack| stack.ends_with("collide")).peekable();
        assert!(callers.peek().is_some(), "{stacks:?}");
        assert!(callers.all(|stack| stack.contains("bevy::physics;")), "{stacks:?}");
    }
}

#[test]
fn slices_on_the_timeline_have_their_systems_names() {
    let trace = profiled!(game).run().trace();
    let (runs, inside) = (trace.events("X", "bevy::physics"), trace.events("X", "collide"));
    assert_eq!([runs.len(), inside.len()], [FRAMES as usize; 2]);
    assert!(inside.iter().zip(runs).all(|(inner, run)| Trace::is_inside(inner, run)));
}

#[test]
fn a_budget_can_name_one_system() {
    let subject = profiled!(game).env("TICKSCOPE_MODE", "flight");
    let run = subject.env("TICKSCOPE_BUDGET", "*/system{name=*::physics}=50ms").run();
    assert!(run.said("over its budget of 50.0ms").contains("(name=frameworks::bevy::physics)"));
}

#[test]
fn each_batch_of_a_parallel_query_can_count_as_a_call() {
    const BODIES: usize = 12;
    fn push(bodies: Query<&Body>) {
        bodies
            .par_iter()
            .batching_strategy(BatchingStrategy::fixed(4))
            .for_each(|_| collide(false));
    }

    let subject = profiled!(|| {
        install();
        // On a pool of one thread, Bevy would make no batches.
        ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(3).build());
        let (mut world, mut schedule) = (World::new(), Schedule::new(Update));
        world.spawn_batch((0..BODIES).map(|_| Body));
        schedule.add_systems(push);
        (0..FRAMES).for_each(|_| schedule.run(&mut world));
    });
    for mode in MODES {
        let table = subject.env("TICKSCOPE_MODE", mode).run().table();
        let batches = table.assert_healthy().row("par_for_each");
        assert_eq!(batches.get("count"), FRAMES * BODIES as u64 / 4, "{mode}");
        assert!(batches.get("min_ns") >= 4 * 2 * MS, "{mode}");
        assert!(table.row("multithreaded executor").get("count") >= FRAMES, "{mode}");
    }
}
