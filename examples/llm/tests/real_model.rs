//! The real model, with profiling on and off.

use std::fs;
use std::process::Command;

use serde_json::Value;

const LAYERS: usize = 30;

#[test]
#[ignore = "downloads SmolLM2-135M-Instruct, 270 MB"]
fn the_text_is_the_same_and_the_graph_leads_through_every_layer() {
    let folder = tempfile::tempdir().unwrap();
    let answer = |outputs: &str| {
        let run = Command::new(env!("CARGO_BIN_EXE_llm"))
            .args(["--tokens", "7"])
            .env("TICKSCOPE", outputs)
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        String::from_utf8(run.stdout).unwrap()
    };
    let plain = answer("off");
    assert!(plain.contains("Paris"), "{plain}");
    assert_eq!(answer("trace.json,table-json:table.json,dag-json:graph.json,graph.svg"), plain);
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let [graph, table, trace] = ["graph.json", "table.json", "trace.json"]
        .map(|name| serde_json::from_str::<Value>(&read(name)).unwrap());
    let list = |value: &Value| value.as_array().unwrap().clone();

    let name =
        |order: &Value| graph["nodes"][order.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let path: Vec<_> = list(&graph["critical_path"]).iter().map(name).collect();
    let outs: Vec<_> = (0..LAYERS).map(|layer| format!("out-{layer}")).collect();
    assert_eq!((path[0], path[path.len() - 1]), ("embedding", "logits"));
    assert_eq!(
        path.iter().filter(|name| name.starts_with("out-")).copied().collect::<Vec<_>>(),
        outs
    );

    // Nine weights and two caches in each layer; the embedding, the last norm, the token, and the two
    // tables of angles. A view that broke the chain would be one more.
    let constants = list(&graph["constants"]);
    assert_eq!(constants.len(), 11 * LAYERS + 5);
    for reader in constants.iter().flat_map(|constant| list(&constant["to"])) {
        let op = &graph["nodes"][reader.as_u64().unwrap() as usize]["op"];
        assert!(
            !["ADD", "SWIGLU", "SOFT_MAX"].map(Value::from).contains(op),
            "{} reads a constant",
            name(&reader)
        );
    }
    let (operators, frames) =
        (list(&graph["nodes"]).len(), graph["frame"].as_u64().unwrap() as usize + 1);
    assert_eq!((operators, frames), (19 * LAYERS + 3, 7));
    let counted = list(&table["rows"])
        .iter()
        .filter(|row| row["kind"] == "op")
        .map(|row| row["count"].as_u64().unwrap())
        .sum::<u64>();
    assert_eq!(counted as usize, operators * frames);
    assert!(
        list(&trace).iter().filter(|event| event["ph"] == "f").count()
            >= frames * list(&graph["edges"]).len()
    );
    assert!(read("graph.svg").contains(">× 30<"));
}
