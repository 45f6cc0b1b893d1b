//! A graph in columns, in which every link joins two neighbouring columns.

/// Index of [`Slot::links`].
pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

/// A node, or the place where an edge crosses a column.
pub(super) struct Slot {
    pub(super) column: usize,
    /// Its place in that column, from the top.
    pub(super) place: usize,
    /// Width and height.
    pub(super) size: (f64, f64),
    pub(super) is_node: bool,
    /// Its neighbours on each side, and whether the link is on the critical path.
    pub(super) links: [Vec<(usize, bool)>; 2],
}

#[derive(Default)]
pub(super) struct Grid {
    pub(super) slots: Vec<Slot>,
    /// The slots of each, from the top.
    pub(super) columns: Vec<Vec<usize>>,
}

impl Grid {
    pub(super) fn add(&mut self, column: usize, size: (f64, f64), is_node: bool) -> usize {
        self.columns.resize(self.columns.len().max(column + 1), Vec::new());
        let (slot, place) = (self.slots.len(), self.columns[column].len());
        self.columns[column].push(slot);
        self.slots.push(Slot { column, place, size, is_node, links: Default::default() });
        slot
    }

    pub(super) fn link(&mut self, left: usize, right: usize, is_critical: bool) {
        self.slots[left].links[RIGHT].push((right, is_critical));
        self.slots[right].links[LEFT].push((left, is_critical));
    }

    pub(super) fn set_column(&mut self, column: usize, slots: Vec<usize>) {
        slots.iter().enumerate().for_each(|(place, slot)| self.slots[*slot].place = place);
        self.columns[column] = slots;
    }

    /// Every column, each after its neighbour on `side`.
    pub(super) fn away_from(&self, side: usize) -> impl Iterator<Item = usize> + use<> {
        let count = self.columns.len();
        (0..count).map(move |step| if side == LEFT { step } else { count - 1 - step })
    }
}
