//! What to say when a name matches nothing.

/// Says that no row is called `wanted`, and offers a few of `names` that contain it.
pub fn no_such_row(wanted: &str, names: impl Iterator<Item = String>) -> String {
    let lower = wanted.to_lowercase();
    let alike: Vec<_> = names
        .filter(|name| name.to_lowercase().contains(&lower))
        .take(5)
        .map(|name| format!("{name:?}"))
        .collect();
    let hint =
        if alike.is_empty() { String::new() } else { format!("; there is {}", alike.join(", ")) };
    format!("no row is called {wanted:?}{hint}")
}
