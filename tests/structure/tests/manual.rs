//! The manual stays short, and every link in it leads somewhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const MOST_PAGES: usize = 25;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn pages() -> Vec<PathBuf> {
    let files = ["docs", "docs/guides", "docs/reference"].into_iter().flat_map(files_in);
    files.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut is_heading) = (Vec::new(), false);
    for event in Parser::new_ext(&fs::read_to_string(page).unwrap(), Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                anchors.push(String::new());
                is_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => is_heading = false,
            Event::Text(text) | Event::Code(text) if is_heading => {
                let text = text.to_lowercase().replace(' ', "-");
                let kept = text.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it));
                anchors.last_mut().unwrap().extend(kept);
            }
            _ => {}
        }
    }
    anchors
}

/// The files that a page links to or shows. Each must exist, with the anchor that is asked for.
fn checked_links(page: &Path) -> BTreeSet<PathBuf> {
    let mut targets = BTreeSet::new();
    for event in Parser::new_ext(&fs::read_to_string(page).unwrap(), Options::ENABLE_TABLES) {
        let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else {
            continue;
        };
        if dest_url.starts_with("https://") {
            continue;
        }
        let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        let broken = format!("{} links to {dest_url}", page.display());
        let target = target.canonicalize().expect(&broken);
        assert!(anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor), "{broken}");
        targets.insert(target);
    }
    targets
}

#[test]
fn the_manual_is_short_and_the_readme_lists_all_of_it() {
    let (pages, listed) = (pages(), checked_links(&root().join("README.md")));
    assert!((1..=MOST_PAGES).contains(&pages.len()), "{} pages", pages.len());
    for page in pages {
        assert!(listed.contains(&page), "the README does not list {}", page.display());
    }
}

#[test]
fn every_link_leads_somewhere_and_every_picture_is_shown() {
    let readmes = files_in("examples").chain([root()]).map(|folder| folder.join("README.md"));
    let pages = readmes.filter(|page| page.exists()).chain(pages());
    let targets: BTreeSet<_> = pages.flat_map(|page| checked_links(&page)).collect();
    for picture in files_in("docs/images") {
        assert!(targets.contains(&picture), "no page shows {}", picture.display());
    }
}
