//! What the user has chosen to see, and the keys that change it.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui_crossterm::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tickscope_exporters::read::follow::Stage;

use super::actions::Action;
use super::diagnosis::Diagnosis;
use super::figures::{Entry, Figures, Period, Rates};
use super::history::Key;
use super::watch::{Status, Update};

/// How long a notice stays, unless a key is pressed first.
const NOTICE_TIME: Duration = Duration::from_secs(20);
/// How many groups of a row are listed at first.
const FEW_GROUPS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Page {
    #[default]
    Rows,
    Open,
    Counters,
    Findings,
    Health,
    Load,
}

const PAGES: [Page; 6] =
    [Page::Rows, Page::Open, Page::Counters, Page::Findings, Page::Health, Page::Load];

/// What covers the page until Escape is pressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Overlay {
    Details(Key),
    Help,
}

/// A column of the rows, from left to right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Column {
    Name,
    Count,
    Rate,
    P50,
    P99,
    #[default]
    Own,
    Busy,
    Cpu,
    Blocked,
    Preempted,
}

pub(super) const COLUMNS: [Column; 10] = [
    Column::Name,
    Column::Count,
    Column::Rate,
    Column::P50,
    Column::P99,
    Column::Own,
    Column::Busy,
    Column::Cpu,
    Column::Blocked,
    Column::Preempted,
];

impl Column {
    /// `None` for a row that has no such figure.
    pub(super) fn value(self, rates: &Rates) -> Option<f64> {
        match self {
            Self::Name => None,
            Self::Count => Some(rates.count as f64),
            Self::Rate => rates.per_second,
            Self::P50 => rates.p50.map(|time| time.0 as f64),
            Self::P99 => rates.p99.map(|time| time.0 as f64),
            Self::Own => rates.own_share,
            Self::Busy => rates.busy_share,
            Self::Cpu => Some(rates.split_shares?[0]),
            Self::Blocked => Some(rates.split_shares?[1]),
            Self::Preempted => Some(rates.split_shares?[2]),
        }
    }

    /// Whether any row has it.
    pub(super) fn applies(self, figures: &Figures) -> bool {
        !matches!(self, Self::Busy | Self::Cpu | Self::Blocked | Self::Preempted)
            || figures.rows.iter().any(|row| self.value(row.rates(Period::Whole)).is_some())
    }
}

/// What a key asks for that is not a change of view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Quit,
    Suspend,
    Repaint,
    Act(Action),
}

/// A line of the page of rows.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    pub(super) entry: &'a Entry,
    /// How many groups of this row are not listed.
    pub(super) hidden_groups: usize,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) status: Status,
    /// Those that are shown.
    pub(super) figures: Option<Arc<Figures>>,
    pub(super) diagnosis: Option<Arc<Diagnosis>>,
    /// The latest of both, which a pause holds back.
    latest: (Option<Arc<Figures>>, Option<Arc<Diagnosis>>),
    pub(super) is_paused: bool,
    pub(super) page: Page,
    /// Whether the recording is known to be a firmware's, which has one more page.
    has_load: bool,
    pub(super) overlay: Option<Overlay>,
    /// The period that comes first, and that the rows are sorted by, if the user has chosen one.
    period: Option<Period>,
    pub(super) sort: Column,
    pub(super) is_reversed: bool,
    pub(super) filter: String,
    pub(super) is_typing: bool,
    /// How many groups of each row are listed, if not the usual few.
    pub(super) group_limit: Option<usize>,
    /// It stays on its row when the order changes. With none, the first row is selected.
    selected: Option<Key>,
    /// The first line that is shown, and how many are. Drawing keeps both true.
    pub(super) scroll: usize,
    pub(super) height: usize,
    notice: Option<(String, Instant)>,
}

impl State {
    pub(super) fn take(&mut self, Update { status, figures, diagnosis }: Update) {
        // The last seconds of a run that was over before anyone looked are rarely the point.
        if self.period.is_none() && figures.is_some() && status.unread == 0 {
            let is_live = status.stage == Stage::Recording;
            self.period = Some(if is_live { Period::Recent } else { Period::Whole });
        }
        if !self.has_load && figures.as_ref().is_some_and(|figures| !figures.load.is_empty()) {
            self.has_load = true;
            self.page = if self.page == Page::Rows && self.overlay.is_none() {
                Page::Load
            } else {
                self.page
            };
        }
        (self.status, self.latest) = (status, (figures, diagnosis));
        self.catch_up();
    }

    pub(super) fn pages(&self) -> &'static [Page] {
        &PAGES[..PAGES.len() - usize::from(!self.has_load)]
    }

    fn catch_up(&mut self) {
        if !self.is_paused {
            (self.figures, self.diagnosis) = self.latest.clone();
        }
    }

    pub(super) fn period(&self) -> Period {
        self.period.unwrap_or_default()
    }

    pub(super) fn notify(&mut self, text: String) {
        self.notice = Some((text, Instant::now()));
    }

    pub(super) fn notice(&self) -> Option<&str> {
        self.notice
            .as_ref()
            .filter(|(_, since)| since.elapsed() < NOTICE_TIME)
            .map(|(text, _)| &**text)
    }

    /// Whether `text` has every word of the filter, in any case.
    pub(super) fn matches(&self, text: impl FnOnce() -> String) -> bool {
        self.filter.is_empty() || {
            let text = text().to_lowercase();
            self.filter.to_lowercase().split_whitespace().all(|word| text.contains(word))
        }
    }

    fn compare(&self, one: &Entry, other: &Entry) -> Ordering {
        let by = |column: Column, period| {
            let [one, other] =
                [one, other].map(|entry| column.value(entry.rates(period)).unwrap_or(-1.0));
            other.total_cmp(&one)
        };
        let by_name = || (&one.key.name, &one.key.group).cmp(&(&other.key.name, &other.key.group));
        let order = match self.sort {
            Column::Name => by_name(),
            // A task that never ends has no self time, however busy it is.
            column => by(column, self.period())
                .then_with(|| by(Column::Busy, self.period()))
                .then_with(|| by(column, Period::Whole))
                .then_with(by_name),
        };
        if self.is_reversed { order.reverse() } else { order }
    }

    /// The rows that pass the filter, in order, each before its groups.
    pub(super) fn listed<'a>(&self, figures: &'a Figures) -> Vec<Listed<'a>> {
        let passes = |entry: &&Entry| {
            self.matches(|| format!("{}/{}", entry.key.domain, entry.key.full_name()))
        };
        let sorted = |mut entries: Vec<&'a Entry>| {
            entries.sort_by(|one, other| self.compare(one, other));
            entries
        };
        let rows = figures
            .rows
            .iter()
            .filter(|row| passes(row) || row.groups.iter().any(|group| passes(&group)));
        let mut listed = Vec::new();
        for row in sorted(rows.collect()) {
            let mut groups = sorted(row.groups.iter().filter(passes).collect());
            groups.truncate(self.group_limit.unwrap_or(FEW_GROUPS));
            listed.push(Listed { entry: row, hidden_groups: row.groups.len() - groups.len() });
            listed.extend(groups.into_iter().map(|entry| Listed { entry, hidden_groups: 0 }));
        }
        listed
    }

    /// The place of the selected line.
    pub(super) fn selection(&self, listed: &[Listed<'_>]) -> usize {
        listed.iter().position(|line| Some(&line.entry.key) == self.selected.as_ref()).unwrap_or(0)
    }

    /// Moves the selection, or scrolls a page that has none. Gives the selected row.
    fn go(&mut self, lines: isize) -> Option<Key> {
        let has_rows = self.page == Page::Rows && self.overlay.is_none();
        let Some(figures) = self.figures.clone().filter(|_| has_rows) else {
            self.scroll = self.scroll.saturating_add_signed(lines);
            return None;
        };
        let listed = self.listed(&figures);
        let place =
            self.selection(&listed).saturating_add_signed(lines).min(listed.len().checked_sub(1)?);
        let key = listed[place].entry.key.clone();
        self.selected = (place > 0).then(|| key.clone());
        Some(key)
    }

    fn show(&mut self, page: Page, overlay: Option<Overlay>) {
        (self.page, self.overlay, self.scroll) = (page, overlay, 0);
    }

    fn turn_page(&mut self, steps: usize) {
        self.show(PAGES[(self.page as usize + steps) % self.pages().len()], None);
    }

    fn sort_by_next(&mut self, steps: usize) {
        let next = |column: &Column| Some(COLUMNS[(*column as usize + steps) % COLUMNS.len()]);
        let applies =
            |column: &Column| self.figures.as_ref().is_none_or(|figures| column.applies(figures));
        self.sort = std::iter::successors(next(&self.sort), next).find(applies).unwrap_or_default();
        (self.is_reversed, self.selected) = (false, None);
    }

    fn type_filter(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(character) => self.filter.push(character),
            KeyCode::Backspace => _ = self.filter.pop(),
            KeyCode::Esc => (self.filter, self.is_typing) = (String::new(), false),
            KeyCode::Enter | KeyCode::Up | KeyCode::Down => self.is_typing = false,
            _ => {}
        }
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Request> {
        use KeyCode::Char;
        self.notice = None;
        let page = self.height.max(1) as isize;
        match key.code {
            Char('c' | '\\' | '4') if key.modifiers == KeyModifiers::CONTROL => {
                return Some(Request::Quit);
            }
            Char('z') if key.modifiers == KeyModifiers::CONTROL => return Some(Request::Suspend),
            Char('l') if key.modifiers == KeyModifiers::CONTROL => return Some(Request::Repaint),
            Char('h') if key.modifiers == KeyModifiers::CONTROL => {
                return self.press(KeyCode::Backspace.into());
            }
            _ if key.modifiers == KeyModifiers::CONTROL => {}
            code if self.is_typing => self.type_filter(code),
            Char('q') => return Some(Request::Quit),
            Char('s') => {
                self.notify("saving a snapshot…".to_owned());
                return Some(Request::Act(Action::Snapshot));
            }
            Char('R') => return Some(Request::Act(Action::Switch)),
            Char('p' | ' ') => {
                self.is_paused = !self.is_paused;
                self.catch_up();
            }
            KeyCode::Up | Char('k') => _ = self.go(-1),
            KeyCode::Down | Char('j') => _ = self.go(1),
            KeyCode::PageUp => _ = self.go(-page),
            KeyCode::PageDown => _ = self.go(page),
            KeyCode::Home => _ = self.go(isize::MIN),
            KeyCode::End => _ = self.go(isize::MAX),
            KeyCode::Left | Char('<') => self.sort_by_next(COLUMNS.len() - 1),
            KeyCode::Right | Char('>') => self.sort_by_next(1),
            Char('r') => (self.is_reversed, self.selected) = (!self.is_reversed, None),
            Char('w') => self.period = Some(self.period().other()),
            Char('g') => {
                self.group_limit = match self.group_limit {
                    None => Some(usize::MAX),
                    Some(0) => None,
                    Some(_) => Some(0),
                }
            }
            Char('/') => {
                self.is_typing = true;
                self.show(self.page, None);
            }
            KeyCode::Tab => self.turn_page(1),
            KeyCode::BackTab => self.turn_page(self.pages().len() - 1),
            Char(digit @ '1'..='9') => {
                self.show(*self.pages().get(digit as usize - '1' as usize)?, None)
            }
            KeyCode::Esc | KeyCode::Enter | KeyCode::Backspace | Char('?')
                if self.overlay.is_some() =>
            {
                self.show(self.page, None);
            }
            KeyCode::Esc => self.filter.clear(),
            KeyCode::Enter => {
                let row = self.go(0)?;
                self.show(self.page, Some(Overlay::Details(row)));
            }
            Char('?' | 'h') | KeyCode::F(1) => self.show(self.page, Some(Overlay::Help)),
            _ => {}
        }
        None
    }
}
