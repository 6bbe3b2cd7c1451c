//! Tests against a mock hub on the loopback interface, with no use of the real environment.

mod caching;
mod choosing;
mod completing;
mod failures;
mod mock_hub;
mod retrying;
mod server;
mod variables;
