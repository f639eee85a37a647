//! Between JSON and Binary HTTP, by way of the `bhttp` crate.

use std::io::Cursor;

use base64::prelude::{Engine, BASE64_URL_SAFE_NO_PAD as BASE64URL};
use bhttp::{ControlData, FieldSection, Message, Mode};
use serde::Deserialize;
use serde_json::{json, Value};

use crate::Fallible;

/// What follows the control data, in a request or a response.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parts {
    headers: Vec<(String, String)>,
    content: String,
    trailers: Vec<(String, String)>,
    indeterminate: bool,
    padding: usize,
}

impl Parts {
    pub fn encode(self, mut message: Message) -> Fallible<Vec<u8>> {
        for (name, value) in self.headers {
            message.put_header(name, value);
        }
        message.write_content(BASE64URL.decode(self.content)?);
        for (name, value) in self.trailers {
            message.put_trailer(name, value);
        }
        let mode = if self.indeterminate { Mode::IndeterminateLength } else { Mode::KnownLength };
        let mut bytes = Vec::new();
        message.write_bhttp(mode, &mut bytes)?;
        bytes.resize(bytes.len() + self.padding, 0);
        Ok(bytes)
    }
}

fn text(bytes: &[u8]) -> Value {
    String::from_utf8_lossy(bytes).into()
}

fn field_lines(section: &FieldSection) -> Value {
    section.iter().map(|field| json!([text(field.name()), text(field.value())])).collect()
}

pub fn describe(bytes: &[u8]) -> Fallible<Value> {
    let message = Message::read_bhttp::<_, Cursor<&[u8]>>(&mut Cursor::new(bytes))?;
    let mut description = match message.control() {
        ControlData::Request { method, scheme, authority, path } => json!({
            "method": text(method),
            "scheme": text(scheme),
            "authority": text(authority),
            "path": text(path),
        }),
        ControlData::Response(status) => json!({ "status": status.code() }),
    };
    description["headers"] = field_lines(message.header());
    description["content"] = BASE64URL.encode(message.content()).into();
    description["trailers"] = field_lines(message.trailer());
    Ok(description)
}
