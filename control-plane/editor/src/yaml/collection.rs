//! Adding entries to a map or list, and taking them out.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_yaml::{Mapping, Value};
use similar::{Algorithm, DiffTag};

use super::rewrite::{MERGE, Round, Spot};
use super::spell::{self, Lines};
use super::tree::Entry;

/// The keys that tell which item of a list is which, so that the others can change in place.
const IDENTITIES: [&str; 3] = ["id", "label", "provider"];

/// Past this, a huge list is rewritten more widely than it had to be.
const LONGEST_ALIGNMENT: Duration = Duration::from_millis(200);

/// What becomes of the entries.
struct Plan<'v> {
    /// For each entry: whether it stays.
    stays: Vec<bool>,
    /// In order: the index of the entry that it goes before, its key and its value.
    added: Vec<(usize, Option<&'v Value>, &'v Value)>,
}

impl<'a> Round<'a> {
    /// `None` if the map has to be replaced whole.
    pub fn mend_map(&mut self, spot: Spot<'a>, entries: &'a [Entry], old: &Mapping, new: &Mapping) -> Option<()> {
        let own: HashSet<&str> = entries.iter().map(|entry| &*entry.key).collect();
        let is_own = |key: &Value| key.as_str().is_some_and(|key| own.contains(key));
        let unseen = |key: &Value| key.is_string() && !is_own(key);
        self.misread |= !own.contains(MERGE) && (entries.len() != old.len() || old.keys().any(unseen));
        // A merged key cannot be unset. The merge goes, and the next round writes out what else it gave.
        let keeps_merge = old.keys().all(|key| is_own(key) || new.contains_key(key));
        let stays = |entry: &Entry| match &*entry.key {
            MERGE => keeps_merge && !self.dangles(&entry.value),
            key => new.contains_key(key),
        };
        let stays: Vec<bool> = entries.iter().map(stays).collect();
        let added = new.iter().filter(|(key, value)| !is_own(key) && old.get(key) != Some(value));
        let plan = Plan { stays, added: added.map(|(key, value)| (entries.len(), Some(key), value)).collect() };
        let pairs = entries.iter().filter_map(|it| Some((it, old.get(&*it.key)?, new.get(&*it.key)?)));
        self.carry_out(spot, entries, &plan, pairs)
    }

    pub fn mend_list(&mut self, spot: Spot<'a>, entries: &'a [Entry], old: &[Value], new: &[Value]) -> Option<()> {
        if entries.len() != old.len() {
            return None;
        }
        let [before, after] = [old, new].map(|items| items.iter().map(identity).collect::<Vec<_>>());
        let deadline = Some(Instant::now() + LONGEST_ALIGNMENT);
        let (mut plan, mut pairs) = (Plan { stays: vec![false; old.len()], added: Vec::new() }, Vec::new());
        let mut next = 0;
        for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, deadline) {
            let (tag, from, to) = operation.as_tag_tuple();
            next += from.len();
            if tag == DiffTag::Equal {
                plan.stays[from.clone()].fill(true);
                pairs.extend(from.zip(to).map(|(from, to)| (&entries[from], &old[from], &new[to])));
            } else {
                plan.added.extend(new[to].iter().map(|item| (next, None, item)));
            }
        }
        self.carry_out(spot, entries, &plan, pairs.into_iter())
    }

    fn carry_out<'v>(
        &mut self,
        spot: Spot<'a>,
        entries: &'a [Entry],
        plan: &Plan<'_>,
        pairs: impl Iterator<Item = (&'a Entry, &'v Value, &'v Value)>,
    ) -> Option<()> {
        let flow = self.source.is_flow(spot.node);
        let splices = match flow {
            true => self.in_brackets(entries, plan)?,
            false if spot.in_flow => return None,
            false => self.in_block(entries, plan)?,
        };
        // What is added to an inner block must come before what is added after it.
        for (entry, have, want) in pairs {
            self.mend(Spot { node: &entry.value, entry: Some(entry), in_flow: flow }, have, want);
        }
        self.splices.extend(splices);
        entries.iter().zip(&plan.stays).filter(|(_, stays)| !**stays).for_each(|(entry, _)| self.lose(&entry.value));
        Some(())
    }

    fn in_block(&self, entries: &[Entry], plan: &Plan<'_>) -> Option<Vec<super::Splice>> {
        let source = self.source;
        let first = entries.first()?.span.start;
        let first_kept = plan.stays.iter().position(|stays| *stays);
        let mut splices = Vec::new();
        let mut handled = 0;
        if !source.begins_line(first) {
            // The first entry shares a line with its parent's dash, so the first one that stays moves up to it.
            handled = first_kept.filter(|kept| plan.added.iter().all(|(before, ..)| before > kept))?;
            splices.push((first..entries[handled].span.start, String::new()));
        } else if first_kept.is_none() && plan.added.is_empty() {
            return None;
        }
        for (entry, _) in entries.iter().zip(&plan.stays).skip(handled).filter(|(_, stays)| !**stays) {
            splices.push((source.line_start(entry.span.start)..source.line_end(entry.span.end), String::new()));
        }
        let lines = Lines { indent: source.column(first), newline: source.newline };
        for (before, key, value) in &plan.added {
            let previous = before.checked_sub(1).map(|index| source.line_end(entries[index].span.end));
            let at = previous.unwrap_or_else(|| source.line_start(first));
            splices.push((at..at, lines.entry(*key, value)));
        }
        Some(splices)
    }

    fn in_brackets(&self, entries: &[Entry], plan: &Plan<'_>) -> Option<Vec<super::Splice>> {
        let source = self.source;
        let last_kept = plan.stays.iter().rposition(|stays| *stays)?;
        let mut splices = Vec::new();
        for (index, entry) in entries.iter().enumerate().filter(|(index, _)| !plan.stays[*index]) {
            let (start, end) = (entry.span.start, entry.comma.unwrap_or(entry.span.end));
            let range = if source.begins_line(start) && source.ends_line(end) {
                source.line_start(start)..source.line_end(end)
            } else if index > last_kept || source.ends_line(end) {
                source.before_spaces(start)..end
            } else {
                start..source.text.len() - source.text[end..].trim_start_matches(' ').len()
            };
            // Two neighbours may both claim the space between them.
            let taken = splices.last().map_or(0, |(range, _): &super::Splice| range.end);
            splices.push((range.start.max(taken)..range.end, String::new()));
        }
        if let Some(comma) = entries[last_kept].comma.filter(|_| entries.last().is_some_and(|it| it.comma.is_none())) {
            splices.push((comma - 1..comma, String::new()));
        }
        for (before, key, value) in &plan.added {
            let text = key.map_or_else(|| spell::inline(value), |key| spell::pair(key, value));
            splices.push(match (*before..entries.len()).find(|index| plan.stays[*index]) {
                Some(next) => (entries[next].span.start..entries[next].span.start, text + ", "),
                None => (entries[last_kept].span.end..entries[last_kept].span.end, format!(", {text}")),
            });
        }
        Some(splices)
    }
}

fn identity(item: &Value) -> &Value {
    IDENTITIES.iter().find_map(|key| item.get(key)).unwrap_or(item)
}
