//! What the server does between requests: it evicts, repairs, unloads and gives memory back.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::service::Service;

const TICK: Duration = Duration::from_millis(250);
/// The idle ticks after which the heap is trimmed. Engines free their caches in the meantime.
const TRIMS: [usize; 3] = [4, 16, 32];

/// Goes on until the server stops.
pub(crate) async fn run(service: Arc<Service>) {
    tokio::join!(limit_stalled_clients(&service), tend_models(&service));
}

/// They must not take every connection, even if they hold few bytes.
async fn limit_stalled_clients(service: &Service) {
    while tick(service).await {
        service.in_flight.limit_stalled(service.settings.limits.connections.div_ceil(2));
    }
}

async fn tend_models(service: &Arc<Service>) {
    let mut idle_ticks = 0_usize;
    while tick(service).await {
        let is_busy = service.in_flight.take_activity() || service.jobs() > 0;
        idle_ticks = if is_busy { 0 } else { idle_ticks.saturating_add(1) };
        let service = Arc::clone(service);
        let chores = move || {
            let mut trims = TRIMS.contains(&idle_ticks);
            for (_, model) in service.residents() {
                model.repair();
                trims |= service.settings.idle_unload.is_some_and(|idle| model.unload_after(idle));
            }
            if trims {
                latimer::trim_heap();
            }
        };
        // A panic has been reported, and the next tick starts afresh.
        let _ = spawn_blocking(chores).await;
    }
}

/// Is false once the server stops.
async fn tick(service: &Service) -> bool {
    service.stopping.run_until_cancelled(sleep(TICK)).await.is_some()
}
