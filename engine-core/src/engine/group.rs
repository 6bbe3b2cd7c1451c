//! Whose a request is, for fair scheduling and cancellation.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Cancellation;

/// What the requests of one caller's task have in common. By default each request stands alone.
#[derive(Clone, Debug, Default)]
pub struct Group {
    shared: Option<GroupId>,
    is_urgent: bool,
    cancellation: Cancellation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct GroupId(u64);

impl Group {
    /// Makes the requests that carry this or a clone of it take one turn between them, however many
    /// they are. Equal prompts among them are stored once.
    #[must_use]
    pub fn shared(self) -> Self {
        Self { shared: Some(self.id()), ..self }
    }

    /// Puts its sources ahead of others. Those also wait until its encodings are dropped, so that
    /// its decoding steps do not alternate with their encoder passes.
    #[must_use]
    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    /// Makes its requests end in an error once `cancellation` comes.
    #[must_use]
    pub fn cancelled_by(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// What cancels its requests.
    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    pub(super) fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// The shared one, or else a new one at each call.
    pub(super) fn id(&self) -> GroupId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        self.shared.unwrap_or_else(|| GroupId(NEXT.fetch_add(1, Ordering::Relaxed)))
    }
}
