//! The `{pid}` and the like in an output's path.

use std::path::PathBuf;

use tickscope_core::Nanos;

pub(super) const PLACEHOLDERS: [&str; 6] = ["pid", "rank", "host", "exe", "session", "time"];

pub(super) fn is_placeholder(word: &str) -> bool {
    PLACEHOLDERS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// What the placeholders in a path stand for.
#[derive(Clone, Debug)]
pub struct Placeholders<'a> {
    /// `{pid}`.
    pub pid: u32,
    /// `{rank}`.
    pub rank: u32,
    /// `{host}`.
    pub host: &'a str,
    /// `{exe}`.
    pub exe: &'a str,
    /// `{session}`: which session of the process this is, from 1.
    pub session: u64,
    /// `{time}`: when it began, in microseconds since the Unix epoch.
    pub started: Nanos,
}

impl Placeholders<'_> {
    /// `template` with its placeholders filled in.
    pub fn fill(&self, template: &str) -> PathBuf {
        // Names may come from a capture, and must not lead out of the folder.
        let file_name = |name: &str| match name {
            "" | "." | ".." => "unknown".to_owned(),
            _ => name.replace(['/', '\\', '\0'], "_"),
        };
        let mut parts = template.split('{');
        let mut path = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (word, rest) = part.split_once('}').unwrap_or_default();
            path += &match word.to_ascii_lowercase().as_str() {
                "pid" => format!("{}{rest}", self.pid),
                "rank" => format!("{}{rest}", self.rank),
                "host" => file_name(self.host) + rest,
                "exe" => file_name(self.exe) + rest,
                "session" => format!("{}{rest}", self.session),
                "time" => format!("{}{rest}", self.started.0 / 1000),
                _ => format!("{{{part}"),
            };
        }
        path.into()
    }
}

/// This process's rank under Open MPI, MPICH, torchrun or Slurm, and whether it is one of several.
pub fn rank_from_environment() -> Option<(u32, bool)> {
    // From the innermost out: torchrun may run under MPI, and either inside a Slurm job.
    const LAUNCHERS: [(&str, &str); 5] = [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("PMIX_RANK", "SLURM_NTASKS"),
        ("SLURM_PROCID", "SLURM_NTASKS"),
    ];
    let number = |name| std::env::var(name).ok()?.trim().parse::<u32>().ok();
    let (rank, size) =
        LAUNCHERS.into_iter().find_map(|(rank, size)| Some((number(rank)?, number(size))))?;
    Some((rank, rank > 0 || size.is_some_and(|size| size > 1)))
}

/// Whether `template` gives each process of a job a path of its own.
pub fn is_per_process(template: &str) -> bool {
    let template = template.to_ascii_lowercase();
    template.contains("{rank}") || template.contains("{pid}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_once_and_stay_file_names() {
        let values = Placeholders {
            pid: 7,
            rank: 2,
            host: "../{pid}",
            exe: "app",
            session: 1,
            started: Nanos(5000),
        };
        let path = values.fill("{exe}/{HOST}-{rank}.{pid}.{session}{a b}{.json");
        assert_eq!(path, PathBuf::from("app/.._{pid}-2.7.1{a b}{.json"));
    }
}
