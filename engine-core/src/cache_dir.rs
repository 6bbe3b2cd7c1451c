//! Where backends keep what they can make again.

use std::env;
use std::path::PathBuf;

/// The folder `name` under `LATIMER_CACHE_DIR`, or else under Latimer's in the user's cache directory.
pub fn cache_dir(name: &str) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let of_user = || {
        let base = variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });
        base.or_else(|| Some(env::home_dir()?.join(".cache"))).map(|base| base.join("latimer"))
    };
    variable("LATIMER_CACHE_DIR").or_else(of_user).map(|root| root.join(name))
}
