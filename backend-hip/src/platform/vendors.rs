//! Picks a vendor's platform, if this build has it.

use std::sync::Arc;

use latimer_engine_core::Result;

use super::Platform;
use crate::precision::Precision;
use crate::{Settings, Survey, Vendor};

#[cfg_attr(not(any(feature = "hip", feature = "cuda")), expect(unused_variables))]
pub(crate) fn open(
    vendor: Vendor,
    settings: &Settings,
    precision: Precision,
) -> Result<Arc<Platform>> {
    match vendor {
        #[cfg(feature = "hip")]
        Vendor::Amd => Ok(Arc::new(super::hip::open(settings, precision)?)),
        #[cfg(feature = "cuda")]
        Vendor::Nvidia => Ok(Arc::new(super::cuda::open(settings, precision)?)),
        #[cfg(not(all(feature = "hip", feature = "cuda")))]
        _ => Err(latimer_engine_core::Error::Unavailable(left_out(vendor))),
    }
}

pub(crate) fn survey(vendor: Vendor) -> Survey {
    match vendor {
        #[cfg(feature = "hip")]
        Vendor::Amd => super::hip::survey(),
        #[cfg(feature = "cuda")]
        Vendor::Nvidia => super::cuda::survey(),
        #[cfg(not(all(feature = "hip", feature = "cuda")))]
        _ => Survey { problem: Some(left_out(vendor)), ..Survey::default() },
    }
}

#[cfg(not(all(feature = "hip", feature = "cuda")))]
fn left_out(vendor: Vendor) -> String {
    let (name, feature) = match vendor {
        Vendor::Amd => ("AMD", "hip"),
        Vendor::Nvidia => ("NVIDIA", "cuda"),
    };
    format!("this build has no {name} backend; enable the feature `{feature}`")
}
