//! A run's results, which stay on the card until they are read or the next run needs their buffer.

use std::sync::{Arc, OnceLock};

use latimer_engine_core::{Error, Result};

use crate::platform::{Address, Platform};

pub(crate) struct Download {
    platform: Arc<Platform>,
    address: Address,
    len: usize,
    words: OnceLock<Result<Vec<u32>>>,
}

impl Download {
    pub(super) fn new(platform: Arc<Platform>, address: Address, len: usize) -> Self {
        Self { platform, address, len, words: OnceLock::new() }
    }

    /// The first call waits for all queued work.
    pub(crate) fn words(&self) -> Result<&[u32]> {
        let fetch = || {
            let mut words = vec![0; self.len];
            self.platform.download(self.address, bytemuck::cast_slice_mut(&mut words))?;
            Ok(words)
        };
        self.words.get_or_init(fetch).as_deref().map_err(Error::clone)
    }
}
