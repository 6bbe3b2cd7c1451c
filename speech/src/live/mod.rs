//! Text for audio that arrives as it is spoken.
//!
//! ```text
//! input → voice → buffer → a pass of the model → agreement → events → session
//! ```
//!
//! One task scores the `input` for `voice`. Another `runs` the model again and again over a `buffer`,
//! which holds the speech that has no final text yet, and some before it as context. Each `pass` takes
//! all that has arrived, so a slow model makes fewer passes and does not fall behind.

mod agreement;
mod buffer;
mod events;
mod input;
mod language;
mod pass;
mod run;
mod session;
mod voice;

pub use events::LiveEvent;
pub use input::LiveInput;
pub(crate) use input::{Pushed, Source};
pub use pass::Pass;
pub(crate) use run::run;
pub use session::{LiveSession, LiveStopper};
