//! No model here calls tools. A request that offers some is answered only if its sender does not
//! count on them.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::http::fields::Fields;
use crate::refusal::{Cause, Refusal};

/// Open WebUI adds its built-in tools to every chat, unasked. They are known by these two.
const OF_OPEN_WEBUI: [&str; 2] = ["get_current_timestamp", "calculate_timestamp"];

#[derive(Deserialize)]
struct Tool {
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
}

/// Gives a warning if the model could have called a tool, had it been shown them.
pub(super) fn pass_over(fields: &Fields) -> Result<Option<String>, Refusal> {
    let mut warning = None;
    for (key, choice_key) in [("functions", "function_call"), ("tools", "tool_choice")] {
        let choice = fields.optional(choice_key)?.map_or(r#""auto""#, RawValue::get);
        match choice {
            _ if !fields.asks(key) => {}
            r#""none""# => {}
            r#""auto""# if key == "tools" && has_open_webuis(fields) => {
                warning = Some("the model was not shown the tools, which are not supported".into());
            }
            _ => {
                return Err(Cause::Invalid.because(format!(
                    "{key} is not supported; leave it out, or set {choice_key} to none. In Open \
                     WebUI, set Function Calling to Legacy"
                )));
            }
        }
    }
    Ok(warning)
}

fn has_open_webuis(fields: &Fields) -> bool {
    fields.get::<Vec<Tool>>("tools").is_ok_and(|tools| {
        OF_OPEN_WEBUI.iter().all(|name| tools.iter().any(|tool| tool.function.name == *name))
    })
}
