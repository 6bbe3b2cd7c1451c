//! What a decoding request must satisfy before it joins others.

use super::Decoder;
use crate::backend::{Input, Layout};
use crate::decode::{Beam, Guide, Strategy};
use crate::engine::Decode;
use crate::graph::Cache;
use crate::select::{Bias, Rules, Selection};
use crate::{Result, ensure_request};

impl Decoder {
    /// Refuses a request that would fail the steps it joined.
    pub(super) fn check(&self, request: &Decode) -> Result<()> {
        let len = Layout::input_len(&self.graph, Input::Tokens(&request.prompt), 0)?;
        let needs_encoding = self.graph.cache(Cache::CrossAttention).is_some();
        ensure_request!(
            request.encoding.is_some() || !needs_encoding,
            "the model needs an encoder result"
        );
        ensure_request!(
            request.kept == 0
                || (request.kept <= len
                    && !needs_encoding
                    && !request.attention
                    && request.probes.is_empty()),
            "only the start of a prompt that is merely continued can be kept"
        );
        ensure_request!(
            request.probes.is_sorted_by_key(|probe| probe.position)
                && request.probes.iter().all(|probe| probe.position < len),
            "probes must lie within the prompt, in order"
        );
        let probed = request.probes.iter().flat_map(|probe| probe.tokens.iter().copied()).collect();
        Selection { probes: probed, ..Selection::default() }.check(self.vocabulary)?;
        let Some(search) = &request.search else {
            return Ok(());
        };
        if let Strategy::Beam(Beam { guide: Some(Guide { tokens, weight }), .. }) = &search.strategy
        {
            for &token in tokens {
                let rules =
                    Rules { bias: Some(Bias { token, weight: *weight }), ..Rules::default() };
                Selection { rules, ..Selection::default() }.check(self.vocabulary)?;
            }
        }
        search.check(len)
    }
}
