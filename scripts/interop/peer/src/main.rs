//! An Oblivious HTTP client and gateway made of the `ohttp` and `bhttp` crates.
//!
//! Each JSON line on standard input gets one JSON line on standard output, `{"error":"…"}` on failure.
//! `keys`, `sealed` and `content` are base64url without padding.
//!
//! | `op`            | other members                | answer                        |
//! | --------------- | ---------------------------- | ----------------------------- |
//! | `keygen`        | `keyIds`                     | `keys`                        |
//! | `seal-request`  | `keys`, control data, parts  | `sealed`, `exchange`          |
//! | `open-request`  | `sealed`                     | `request`, `exchange`         |
//! | `seal-response` | `exchange`, `status`, parts  | `sealed`                      |
//! | `open-response` | `exchange`, `sealed`         | `response`                    |
//!
//! `keys` is `application/ohttp-keys`, and `keygen` replaces the keys that `open-request` uses. Control
//! data is `method`, `scheme`, `authority` and `path`. The parts are `headers`, `content`, `trailers`,
//! `indeterminate` (the framing) and `padding` (a count of zero bytes), all optional. An `exchange` number
//! ties one response to its request.

mod message;

use std::collections::HashMap;
use std::error::Error;
use std::io;

use base64::prelude::{Engine, BASE64_URL_SAFE_NO_PAD as BASE64URL};
use bhttp::{Message, StatusCode};
use ohttp::hpke::{Aead, Kdf, Kem};
use ohttp::{ClientRequest, ClientResponse, KeyConfig, Server, ServerResponse, SymmetricSuite};
use serde::Deserialize;
use serde_json::{json, Value};

use message::{describe, Parts};

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum Command {
    Keygen {
        key_ids: Vec<u8>,
    },
    SealRequest {
        keys: String,
        method: String,
        scheme: String,
        authority: String,
        path: String,
        #[serde(flatten)]
        parts: Parts,
    },
    OpenRequest {
        sealed: String,
    },
    SealResponse {
        exchange: u64,
        status: u16,
        #[serde(flatten)]
        parts: Parts,
    },
    OpenResponse {
        exchange: u64,
        sealed: String,
    },
}

#[derive(Default)]
struct Peer {
    gateways: HashMap<u8, Server>,
    sent: HashMap<u64, ClientResponse>,
    received: HashMap<u64, ServerResponse>,
    exchanges: u64,
}

impl Peer {
    fn keygen(&mut self, key_ids: &[u8]) -> Fallible<Value> {
        // The other side has to look past the first suite to find the one that it supports.
        let suites =
            [Aead::ChaCha20Poly1305, Aead::Aes128Gcm].map(|aead| SymmetricSuite::new(Kdf::HkdfSha256, aead));
        self.gateways.clear();
        for &id in key_ids {
            self.gateways.insert(id, Server::new(KeyConfig::new(id, Kem::X25519Sha256, suites.to_vec())?)?);
        }
        let configs: Vec<_> = key_ids.iter().map(|id| self.gateways[id].config()).collect();
        Ok(json!({ "keys": BASE64URL.encode(KeyConfig::encode_list(&configs)?) }))
    }

    fn run(&mut self, line: &str) -> Fallible<Value> {
        match serde_json::from_str(line)? {
            Command::Keygen { key_ids } => self.keygen(&key_ids),
            Command::SealRequest { keys, method, scheme, authority, path, parts } => {
                let request = Message::request(method.into(), scheme.into(), authority.into(), path.into());
                let client = ClientRequest::from_encoded_config_list(&BASE64URL.decode(keys)?)?;
                let (sealed, context) = client.encapsulate(&parts.encode(request)?)?;
                self.exchanges += 1;
                self.sent.insert(self.exchanges, context);
                Ok(json!({ "sealed": BASE64URL.encode(sealed), "exchange": self.exchanges }))
            }
            Command::OpenRequest { sealed } => {
                let sealed = BASE64URL.decode(sealed)?;
                let gateway = sealed.first().and_then(|id| self.gateways.get(id)).ok_or("unknown key")?;
                let (request, context) = gateway.decapsulate(&sealed)?;
                self.exchanges += 1;
                self.received.insert(self.exchanges, context);
                Ok(json!({ "request": describe(&request)?, "exchange": self.exchanges }))
            }
            Command::SealResponse { exchange, status, parts } => {
                let context = self.received.remove(&exchange).ok_or("unknown exchange")?;
                let response = parts.encode(Message::response(StatusCode::try_from(status)?))?;
                Ok(json!({ "sealed": BASE64URL.encode(context.encapsulate(&response)?) }))
            }
            Command::OpenResponse { exchange, sealed } => {
                let context = self.sent.remove(&exchange).ok_or("unknown exchange")?;
                Ok(json!({ "response": describe(&context.decapsulate(&BASE64URL.decode(sealed)?)?)? }))
            }
        }
    }
}

fn main() -> io::Result<()> {
    ohttp::init();
    let mut peer = Peer::default();
    for line in io::stdin().lines() {
        println!("{}", peer.run(&line?).unwrap_or_else(|error| json!({ "error": error.to_string() })));
    }
    Ok(())
}
