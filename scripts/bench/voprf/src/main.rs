//! `voprf-peer COUNT ROUND` prints the CPU seconds that one `blind_evaluate` takes, as the mean of COUNT.
//! Each is a POPRF evaluation of one element with its proof, under the round label as its info.

use cpu_time::ProcessTime;
use rand_core::OsRng;
use std::hint::black_box;
use voprf::{PoprfClient, PoprfServer, Ristretto255};

fn main() -> Result<(), voprf::Error> {
    let args: Vec<String> = std::env::args().collect();
    let count: u32 = args[1].parse().expect("COUNT is a whole number");
    let info = Some(args[2].as_bytes());
    let input = b"a measurement";
    let server = PoprfServer::<Ristretto255>::new(&mut OsRng)?;
    let client = PoprfClient::<Ristretto255>::blind(input, &mut OsRng)?;
    let evaluate = || server.blind_evaluate(&mut OsRng, black_box(&client.message), info);

    // Finalizing checks the proof, so what is timed is a whole answer.
    let answer = evaluate()?;
    let key = server.get_public_key();
    client.state.finalize(input, &answer.message, &answer.proof, key, info)?;

    let start = ProcessTime::now();
    for _ in 0..count {
        black_box(evaluate()?);
    }
    println!("{}", start.elapsed().as_secs_f64() / f64::from(count));
    Ok(())
}
