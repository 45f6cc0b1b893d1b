//! Places in the lists of a scene. They are small, since there are several for each event.

use std::num::NonZeroU32;

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(NonZeroU32);

        impl $name {
            pub(super) fn at(position: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(position as u32))
            }

            pub(super) fn position(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.position()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.position()]
            }
        }
    )*};
}

ids!(RankId, ThreadId, SliceId, SegmentId, DeviceId, StreamId, WorkId, StepId, NodeId);
