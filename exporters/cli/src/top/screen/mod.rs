//! Drawing: a line on the program, a line of pages, one page, and a line of keys.

mod causes;
mod cells;
mod details;
mod lists;
mod load;
mod rows;
mod sparkline;

use std::time::Duration;

use ratatui_core::style::Color;
use ratatui_core::terminal::Frame;
use ratatui_core::text::{Line, Span};
use tickscope_exporters::read::follow::Stage;
use tickscope_exporters::text::quantity::{Bytes, Count};

use super::figures::Figures;
use super::state::{Overlay, Page, State};
use cells::{BOLD, FAINT, SELECTED, coloured, plain, width_of};

/// Even an idle program adds to its recording every second.
const STALE_AFTER: Duration = Duration::from_secs(4);
/// A lower screen has no room for the lines of pages and keys.
const MIN_FULL_HEIGHT: usize = 7;

/// What matters most comes first, for a narrow screen.
fn program_line(state: &State) -> Line<'static> {
    let status = &state.status;
    let age = status.reached.1.elapsed();
    let (word, colour) = match (status.stage, status.switch.as_deref()) {
        (Stage::Finished, _) => ("finished".to_owned(), Color::Blue),
        // With no capture, there is no telling how it ended.
        (Stage::Died, _) if status.is_socket => ("ended".to_owned(), Color::Blue),
        (Stage::Died, _) => ("died".to_owned(), Color::Red),
        _ if state.figures.is_none() => ("reading".to_owned(), Color::Yellow),
        _ if status.unread > 0 => {
            (format!("reading, {} to go", Bytes(status.unread)), Color::Yellow)
        }
        _ if age > STALE_AFTER => (format!("no news for {}s", age.as_secs()), Color::Yellow),
        (_, Some(switch @ ("paused" | "stopped"))) => {
            (format!("recording {switch}"), Color::Yellow)
        }
        _ => ("live".to_owned(), Color::Green),
    };
    let mut line = Line::default();
    if state.is_paused {
        line.push_span(Span::styled(" PAUSED ", SELECTED));
    }
    line.push_span(Span::styled(format!(" {word}"), coloured(colour).bold()));
    line.push_span(Span::styled(format!("  {}", plain(&status.identity.program)), BOLD));
    let pid = status.pid.unwrap_or(status.identity.pid);
    let mut facts = Vec::from_iter((pid != 0).then(|| format!("pid {pid}")));
    if let Some(figures) = &state.figures {
        facts.push(figures.clock.show(figures.duration));
        let (one, many) =
            if figures.load.is_empty() { ("thread", "threads") } else { ("track", "tracks") };
        facts.push(Count(figures.threads as u64, one, many).to_string());
    }
    facts.extend(
        (status.restarts > 0).then(|| Count(status.restarts, "restart", "restarts").to_string()),
    );
    line.push_span(format!("  {}", facts.join(", ")));
    if let Some(figures) = state.figures.as_ref().filter(|figures| figures.dropped > 0) {
        line.push_span(Span::styled(
            format!(", {} dropped", figures.dropped),
            coloured(Color::Red),
        ));
    }
    line
}

fn page_name(page: Page, state: &State) -> String {
    let (figures, diagnosis) = (state.figures.as_deref(), state.diagnosis.as_deref());
    let (name, count) = match page {
        Page::Rows => ("rows", figures.map(|figures| figures.rows.len() as u64)),
        Page::Open => ("open", figures.map(|figures| figures.open_count)),
        Page::Counters => ("counters", figures.map(|figures| figures.counters.len() as u64)),
        Page::Findings => ("findings", diagnosis.map(|diagnosis| diagnosis.findings.len() as u64)),
        Page::Load => ("load", None),
        Page::Health => ("health", figures.map(|figures| figures.notes.len() as u64)),
    };
    match count {
        None | Some(0) => name.to_owned(),
        Some(count) => format!("{name} ({count})"),
    }
}

fn pages_line(state: &State, width: usize) -> Line<'static> {
    let line = |is_short: bool| {
        let tab = |page: Page| {
            let (number, name) = (page as usize + 1, page_name(page, state));
            match page == state.page {
                true => Span::styled(format!(" {number} {name} "), SELECTED),
                false if is_short => Span::raw(format!(" {number} ")),
                false => Span::raw(format!(" {number} {name} ")),
            }
        };
        Line::from_iter(state.pages().iter().copied().map(tab))
    };
    Some(line(false)).filter(|full| full.width() <= width).unwrap_or_else(|| line(true))
}

fn keys_line(state: &State, width: usize) -> Line<'static> {
    if state.is_typing {
        return format!(" /{}▏ Enter keeps it, Esc clears it", plain(&state.filter)).into();
    }
    if let Some(notice) = state.notice() {
        return Line::styled(format!(" {}", plain(notice)), BOLD);
    }
    let keys: &[_] = match (&state.overlay, state.page) {
        (Some(_), _) => &["Esc back", "↑↓ scroll", "p pause", "w period"],
        (None, Page::Rows) => {
            &["Enter open", "←→ sort", "/ filter", "p pause", "s snapshot", "w period", "g groups"]
        }
        (None, _) => &["Tab next", "↑↓ scroll", "/ filter", "p pause", "s snapshot"],
    };
    let filter = if state.filter.is_empty() {
        String::new()
    } else {
        format!(" /{} ", plain(&state.filter))
    };
    let mut text = " q quit  ? help".to_owned();
    for key in keys {
        if width_of(&filter) + width_of(&text) + 2 + width_of(key) <= width {
            text += &format!("  {key}");
        }
    }
    Line::from(vec![Span::styled(filter, SELECTED), Span::styled(text, FAINT)])
}

/// All the lines of a page.
fn page_lines(page: Page, state: &State, figures: &Figures, width: usize) -> Vec<Line<'static>> {
    match page {
        Page::Rows => {
            rows::lines(state, figures, &state.listed(figures), 0..usize::MAX, None, width)
        }
        Page::Open => lists::open(state, figures),
        Page::Counters => lists::counters(state, figures, width),
        Page::Findings => causes::findings(state, figures, width),
        Page::Health => lists::health(state, figures, width),
        Page::Load => load::lines(state, figures, width),
    }
}

/// The lines that are in view between the top and the bottom of the screen.
fn body(state: &mut State, width: usize, height: usize) -> Vec<Line<'static>> {
    let all = match (&state.overlay, state.figures.clone()) {
        (Some(Overlay::Help), _) => lists::help(width),
        (_, None) => Vec::new(),
        (Some(Overlay::Details(key)), Some(figures)) => details::lines(key, state, &figures, width),
        (None, Some(figures)) if state.page == Page::Rows => {
            let listed = state.listed(&figures);
            let (selection, room) =
                (state.selection(&listed), height.saturating_sub(rows::HEADINGS).max(1));
            let first = state.scroll.clamp((selection + 1).saturating_sub(room), selection);
            (state.scroll, state.height) = (first.min(listed.len().saturating_sub(room)), room);
            let shown = state.scroll..state.scroll + room;
            let mut lines = rows::lines(state, &figures, &listed, shown, Some(selection), width);
            // Where there is no room for both, a row says more than its headings.
            return lines.split_off(lines.len().saturating_sub(height));
        }
        (None, Some(figures)) => page_lines(state.page, state, &figures, width),
    };
    (state.scroll, state.height) = (state.scroll.min(all.len().saturating_sub(height)), height);
    let has_more = all.len() > state.scroll + height && height > 2;
    let shown = all.into_iter().skip(state.scroll).take(height - usize::from(has_more));
    shown.chain(has_more.then(|| Line::styled(" ↓ more", FAINT))).collect()
}

pub(super) fn draw(frame: &mut Frame<'_>, state: &mut State) {
    let area = frame.area();
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let is_full = height >= MIN_FULL_HEIGHT;
    let has_keys = is_full || state.is_typing || state.notice().is_some();
    let mut lines = vec![program_line(state)];
    lines.extend(is_full.then(|| pages_line(state, width)));
    let body_end = height.saturating_sub(has_keys.into());
    lines.extend(body(state, width, body_end.saturating_sub(lines.len())));
    lines.resize(body_end, Line::default());
    lines.extend(has_keys.then(|| keys_line(state, width)));
    for (line, row) in lines.into_iter().zip(area.rows()) {
        frame.render_widget(line, row);
    }
}

/// Every page, as plain text.
pub(super) fn text(state: &State, width: usize) -> String {
    let mut lines = vec![program_line(state)];
    for (page, figures) in state.pages().iter().copied().zip(state.figures.iter().cycle()) {
        lines.push(Line::default());
        lines.extend(page_lines(page, state, figures, width));
    }
    lines.iter().map(|line| line.to_string().trim_end().to_owned() + "\n").collect()
}
