//! One answer from another thread. `mpsc` would add 50 kB to the program for each type of answer.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// The inner value is `None` if the reply was dropped unsent.
type Slot<T> = Arc<(Mutex<Option<Option<T>>>, Condvar)>;

/// Where an answer goes. Dropping it also ends the wait.
#[derive(Debug)]
pub(crate) struct Reply<T>(Slot<T>);

impl<T> Reply<T> {
    pub(crate) fn send(self, answer: T) {
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Some(answer));
    }

    /// Gives a reply to `ask`, and waits until it is sent or dropped.
    pub(crate) fn wait_for(ask: impl FnOnce(Self)) -> Option<T> {
        let slot = Slot::default();
        ask(Self(Arc::clone(&slot)));
        let answer = slot.0.lock().unwrap_or_else(PoisonError::into_inner);
        slot.1
            .wait_while(answer, |answer| answer.is_none())
            .unwrap_or_else(PoisonError::into_inner)
            .take()?
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(None);
        self.0.1.notify_one();
    }
}
