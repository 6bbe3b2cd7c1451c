//! The filter `tojson`, which in Transformers is Python's `json.dumps`. Jinja's own would escape
//! HTML, sort keys and leave out the spaces.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, Value};

use super::{BREAK, refusal};

/// Deeper than any template's data, and shallow enough for the stack.
const MAX_DEPTH: usize = 64;
const MAX_INDENT: i64 = 1024;

struct Style {
    is_ascii: bool,
    indent: Option<String>,
    after_item: String,
    after_key: String,
    sorts_keys: bool,
}

pub(super) fn tojson(
    value: &Value,
    ensure_ascii: Option<Value>,
    indent: Option<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let argument = |name: &str| named.get::<Option<Value>>(name);
    let is_true = |value: Option<Value>| value.is_some_and(|value| value.is_true());
    let indent = argument("indent")?.or(indent).filter(|indent| !indent.is_none());
    let indent = indent.map(|indent| match indent.as_i64() {
        Some(spaces) => " ".repeat(spaces.clamp(0, MAX_INDENT) as usize),
        None => indent.to_string(),
    });
    let (after_item, after_key) = match argument("separators")?.filter(|pair| !pair.is_none()) {
        Some(pair) => {
            (pair.get_item_by_index(0)?.to_string(), pair.get_item_by_index(1)?.to_string())
        }
        None => (if indent.is_some() { "," } else { ", " }.into(), ": ".into()),
    };
    let is_ascii = is_true(argument("ensure_ascii")?.or(ensure_ascii));
    let sorts_keys = is_true(argument("sort_keys")?);
    named.assert_all_used()?;
    Style { is_ascii, indent, after_item, after_key, sorts_keys }.dump(value, 0)
}

impl Style {
    fn dump(&self, value: &Value, depth: usize) -> Result<String, Error> {
        Ok(match value.kind() {
            _ if depth > MAX_DEPTH => return Err(refusal("a value is nested too deeply for JSON")),
            ValueKind::None => "null".into(),
            ValueKind::Bool => value.is_true().to_string(),
            ValueKind::Number if value.is_integer() => value.to_string(),
            ValueKind::Number => float(f64::try_from(value.clone())?),
            ValueKind::String => self.string(&value.to_string()),
            ValueKind::Seq | ValueKind::Iterable => {
                let items = value.try_iter()?.map(|item| self.dump(&item, depth + 1));
                self.enclose(['[', ']'], items.collect::<Result<_, _>>()?, depth)
            }
            ValueKind::Map => {
                let mut keys = Vec::from_iter(value.try_iter()?);
                if self.sorts_keys {
                    keys.sort();
                }
                let entries = keys.iter().map(|key| self.entry(key, &value.get_item(key)?, depth));
                self.enclose(['{', '}'], entries.collect::<Result<_, _>>()?, depth)
            }
            other => return Err(refusal(format!("a value that is {other} has no JSON"))),
        })
    }

    fn entry(&self, key: &Value, value: &Value, depth: usize) -> Result<String, Error> {
        let key = match key.as_str() {
            Some(text) => self.string(text),
            None => self.string(&self.dump(key, depth + 1)?),
        };
        Ok(format!("{key}{}{}", self.after_key, self.dump(value, depth + 1)?))
    }

    fn enclose(&self, [open, close]: [char; 2], items: Vec<String>, depth: usize) -> String {
        let indent = self.indent.as_ref().filter(|_| !items.is_empty());
        let line = |depth| indent.map_or(String::new(), |it| format!("\n{}", it.repeat(depth)));
        let (inner, outer) = (line(depth + 1), line(depth));
        format!("{open}{inner}{}{outer}{close}", items.join(&format!("{}{inner}", self.after_item)))
    }

    fn string(&self, text: &str) -> String {
        let quoted = serde_json::Value::from(text).to_string();
        let mut escaped = String::with_capacity(quoted.len());
        for character in quoted.chars() {
            if self.is_ascii && character > '~' && character != BREAK {
                let mut units = [0; 2];
                let units = character.encode_utf16(&mut units).iter();
                escaped.extend(units.map(|unit| format!("\\u{unit:04x}")));
            } else {
                escaped.push(character);
            }
        }
        escaped
    }
}

/// Python gives an exponent its sign, and at least two digits.
fn float(number: f64) -> String {
    let text = format!("{number:?}").replace("inf", "Infinity");
    let parts = text.split_once('e');
    match parts.and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text,
    }
}
