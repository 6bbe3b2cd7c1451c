//! What a vendor supplies to make a [`Platform`](super::Platform), whose methods say what each
//! does.

use std::sync::Arc;

use latimer_engine_core::Result;

use super::staging::Transfers;
use super::{Address, Grid, Product, Recording};
use crate::kernels::Kernel;

/// A queue of work on a card, and the card's memory.
pub(super) trait Stream: Transfers {
    fn free_memory(&self) -> Result<usize>;
    fn allocate(&self, bytes: usize) -> Result<Option<Address>>;
    fn free(&self, address: Address);
    fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<()>;
    fn record(
        self: Arc<Self>,
        enqueue: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Box<dyn Recording>>;
}

/// The kernels, loaded.
pub(super) trait Launcher: Send + Sync {
    fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[u8]) -> Result<()>;
}

/// The vendor's BLAS.
pub(super) trait Multiplier: Send + Sync {
    fn multiply(&self, product: &Product) -> Result<()>;
}
