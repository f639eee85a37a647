//! Times `sta-rs`, the STAR paper's own implementation, on a file of measurements.
//!
//!     sta-rs-bench FILE THRESHOLD
//!
//! Each line of FILE is `{"measurement":"<base64url>"}`; `sta-rs` gets the decoded bytes. The output is
//! one JSON line, with `revealed` ordered by falling count and then by measurement.
//!
//! `encodeSeconds` covers making one report for each line, on every core, with local randomness
//! (STARLite, so no randomness server) and no aux. Each report is made from scratch, as a client would.
//!
//! `aggregateSeconds` covers grouping by tag on one core and then, on every core, recovering the key of
//! each group at or above the threshold, decrypting all of its reports and checking that they agree.
//!
//! Neither time includes starting the process, reading the file, writing or parsing reports, or
//! printing: the reports stay in memory as `Message` values.
//!
//! Aggregation makes the same library calls as the `AggregationServer` in the crate's unpublished test
//! utilities. It differs only to save work: groups borrow their reports, tags are compared as bytes, and
//! recovery gets exactly THRESHOLD shares.

use std::collections::HashMap;
use std::error::Error;
use std::time::Instant;
use std::{env, fs};

use base64::prelude::{Engine, BASE64_URL_SAFE_NO_PAD};
use rayon::prelude::*;
use serde_json::{json, Value};
use sta_rs::{derive_ske_key, load_bytes, share_recover, Message, MessageGenerator, SingleMeasurement};

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const EPOCH: &[u8] = b"1";
/// The label that `Message::generate` encrypts under; the crate does not export it.
const CIPHER_LABEL: &str = "star_encrypt";

struct Revealed {
    measurement: String,
    count: usize,
}

fn parse_measurement(line: &str) -> Fallible<Vec<u8>> {
    let record: Value = serde_json::from_str(line)?;
    let text = record["measurement"].as_str().ok_or("a line has no measurement string")?;
    Ok(BASE64_URL_SAFE_NO_PAD.decode(text)?)
}

fn make_report(measurement: &[u8], threshold: u32) -> Fallible<Message> {
    let generator = MessageGenerator::new(SingleMeasurement::new(measurement), threshold, EPOCH);
    let mut randomness = [0; 32];
    generator.sample_local_randomness(&mut randomness);
    Ok(Message::generate(&generator, &randomness, None).map_err(|error| error.to_string())?)
}

fn open_group(group: &[&Message], threshold: usize) -> Fallible<Revealed> {
    let shares: Vec<_> = group[..threshold].iter().map(|report| report.share.clone()).collect();
    let secret = share_recover(&shares).map_err(|error| error.to_string())?;
    let mut key = [0; 16];
    derive_ske_key(&secret.get_message(), EPOCH, &mut key);

    let decrypt = |report: &Message| report.ciphertext.decrypt(&key, CIPHER_LABEL);
    let plaintext = decrypt(group[0]);
    if !group[1..].par_iter().all(|report| decrypt(report) == plaintext) {
        return Err("the reports of one group disagree".into());
    }
    let measurement = load_bytes(&plaintext).ok_or("a plaintext holds no measurement")?;
    Ok(Revealed { measurement: BASE64_URL_SAFE_NO_PAD.encode(measurement), count: group.len() })
}

fn aggregate(reports: &[Message], threshold: usize) -> Fallible<Vec<Revealed>> {
    let mut by_tag: HashMap<&[u8], Vec<&Message>> = HashMap::new();
    for report in reports {
        by_tag.entry(&report.tag).or_default().push(report);
    }
    let groups: Vec<_> = by_tag.into_values().filter(|group| group.len() >= threshold).collect();
    // One task for each group, so that no core idles while another holds several.
    groups.par_iter().with_max_len(1).map(|group| open_group(group, threshold)).collect()
}

fn main() -> Fallible<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [path, threshold] = arguments.as_slice() else {
        return Err("usage: sta-rs-bench FILE THRESHOLD".into());
    };
    let threshold = threshold.parse::<std::num::NonZeroU32>()?.get();
    let measurements: Vec<_> =
        fs::read_to_string(path)?.lines().map(parse_measurement).collect::<Fallible<_>>()?;

    let start = Instant::now();
    let reports: Vec<_> =
        measurements.par_iter().map(|bytes| make_report(bytes, threshold)).collect::<Fallible<_>>()?;
    let encode_time = start.elapsed();

    let start = Instant::now();
    let mut revealed = aggregate(&reports, threshold as usize)?;
    let aggregate_time = start.elapsed();

    revealed.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.measurement.cmp(&b.measurement)));
    let rows: Vec<_> =
        revealed.iter().map(|row| json!({ "measurement": row.measurement, "count": row.count })).collect();
    let result = json!({
        "reports": reports.len(),
        "threshold": threshold,
        "threads": rayon::current_num_threads(),
        "encodeSeconds": encode_time.as_secs_f64(),
        "aggregateSeconds": aggregate_time.as_secs_f64(),
        "revealed": rows,
    });
    println!("{result}");
    Ok(())
}
