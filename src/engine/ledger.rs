//! The run's state in memory. Each change reaches the disk before anything acts on it.

use std::cell::{Cell, Ref, RefCell};

use tokio::sync::Notify;

use super::halt::Halt;
use crate::state::{Record, State, StateFile};

pub struct Ledger {
    state: RefCell<State>,
    file: RefCell<StateFile>,
    has_begun: Cell<bool>,
    changed: Notify,
}

impl Ledger {
    pub fn new(file: StateFile) -> Self {
        Self {
            state: RefCell::default(),
            file: file.into(),
            has_begun: false.into(),
            changed: Notify::new(),
        }
    }

    /// Makes the state file this run's.
    pub fn begin(&self, run: State) -> Result<(), Halt> {
        self.has_begun.set(true);
        self.update(|state| *state = run)
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    /// Not to be held across an `await`.
    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub fn record(&self, index: usize) -> Record {
        self.state().stories[index].clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), Halt> {
        change(&mut self.state.borrow_mut());
        self.changed.notify_waiters();
        Ok(self.file.borrow_mut().save(&self.state())?)
    }

    /// Makes a change that can wait for the next write, because a crash may lose it.
    pub fn pencil_in(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.borrow_mut());
    }

    /// Waits until `find` finds something in the state.
    pub async fn wait_for<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = find(&self.state()) {
                return found;
            }
            changed.await;
        }
    }
}
