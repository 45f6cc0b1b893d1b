//! Which words occur, how often, and in how many files.

use std::collections::HashMap;

use tickscope::{profile, scope};

#[derive(Clone, Copy, Default)]
pub struct Occurrences {
    pub times: u64,
    pub files: u64,
}

#[derive(Default)]
pub struct Index {
    words: HashMap<String, Occurrences>,
    pub files: u64,
}

// One attribute profiles every method.
#[profile]
impl Index {
    pub fn add_file(&mut self, text: &str) {
        let words = split_words(text);

        // A guard times part of a function, and ends where it is dropped.
        let counting = tickscope::guard!("count", words = words.len());
        let mut counts: HashMap<&str, u64> = HashMap::new();
        for word in &words {
            *counts.entry(word).or_default() += 1;
        }
        drop(counting);

        // A scope lasts to the end of the block.
        scope!("insert");
        for (word, times) in counts {
            self.add(word.to_owned(), Occurrences { times, files: 1 });
        }
        self.files += 1;
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.words.into_iter().for_each(|(word, found)| self.add(word, found));
        self.files += other.files;
        self
    }

    pub fn most_common(&self, count: usize) -> Vec<(&str, Occurrences)> {
        let mut words: Vec<_> =
            self.words.iter().map(|(word, found)| (word.as_str(), *found)).collect();
        words.sort_unstable_by_key(|(word, found)| (std::cmp::Reverse(found.times), *word));
        words.truncate(count);
        words
    }

    // These take about as long as timing them would.
    #[profile(skip)]
    pub fn distinct_words(&self) -> usize {
        self.words.len()
    }

    #[profile(skip)]
    fn add(&mut self, word: String, found: Occurrences) {
        let known = self.words.entry(word).or_default();
        known.times += found.times;
        known.files += found.files;
    }
}

#[profile]
fn split_words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::Index;

    #[test]
    fn merged_indexes_count_words_and_files() {
        let [mut first, mut second] = [Index::default(), Index::default()];
        first.add_file("The cat, the hat.");
        second.add_file("the end");
        let index = first.merge(second);
        let (word, found) = index.most_common(1)[0];
        assert_eq!((word, found.times, found.files), ("the", 3, 2));
        assert_eq!((index.distinct_words(), index.files), (4, 2));
    }
}
