//! No request or backup causes a panic. Each parser also has a property test beside it.

use fastrand::Rng;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{admission_review, shop};
use crate::support::objects::{Edit, recommendation};
use crate::support::service::Ran;
use crate::support::{Service, command, rounds};

const PIECES: [&str; 24] = [
    "",
    "web",
    "shop",
    "é",
    "\0",
    "\u{ff}",
    "/",
    ":",
    ",",
    "=",
    "!",
    "(",
    ")",
    " in ",
    "-",
    ".",
    "0",
    "1",
    "1e999",
    "Mi",
    "18446744073709551615",
    "9999-12-31T23:59:59Z",
    "0000-01-01T00:00:00+23:59",
    "MachineDeployment/",
];

fn odd_text(random: &mut Rng) -> String {
    String::from_iter((0..random.usize(1..4)).map(|_| PIECES[random.usize(..PIECES.len())]))
}

/// Replaces one value somewhere inside.
fn spoil(value: &mut Value, random: &mut Rng) {
    let parts: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    let part = random.choice(parts);
    match part.filter(|_| random.u8(..10) > 0) {
        Some(part) => spoil(part, random),
        None => {
            let others = [Value::Null, json!([]), json!({}), json!(-1), json!(u64::MAX), json!(1e308), json!([null])];
            *value = if random.bool() { odd_text(random).into() } else { random.choice(others).unwrap() };
        }
    }
}

#[test]
fn any_request_is_answered_or_refused() {
    let (service, mut random) = (Service::of(&shop(), &[]), Rng::with_seed(1));
    let document = service.get("/openapi.json");
    let routes = Vec::from_iter(document["paths"].as_object().unwrap());
    let encode = |text: String| utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
    let [.., pod, vpa] = &shop()[..] else { panic!("the shop has a pod and a VPA") };
    let vpa = vpa.clone().with(recommendation(100));

    for case in 0..rounds(1_200, 20_000) {
        let (route, item) = routes[case % routes.len()];
        let (method, operation) = item.as_object().unwrap().iter().next().unwrap();
        let mut path = route.replace("{ns}", "shop").replace("{pod}", "web-pod") + "?";
        path = path.replace("{vpa}", "web").replace("{key}", "key");
        if random.u8(..5) == 0 {
            path = path.replace("web", &encode(odd_text(&mut random)));
        }
        if let Some(parameter) = operation["parameters"].as_array().and_then(|all| random.choice(all))
            && parameter["in"] == "query"
            && (method == "get" || random.u8(..4) == 0)
        {
            path += &format!("{}={}", parameter["name"].as_str().unwrap(), encode(odd_text(&mut random)));
        }
        let mut manifest = match route.as_str() {
            "/v1/match" => pod.clone(),
            "/v1/check" => random.choice(shop()).unwrap(),
            "/v1/admission" => admission_review(&vpa),
            _ => vpa.clone(),
        };
        spoil(&mut manifest, &mut random);
        let mut body = if method == "post" { manifest.to_string().into_bytes() } else { Vec::new() };
        if !body.is_empty() && random.u8(..4) == 0 {
            let place = random.usize(..body.len());
            body[place] = random.u8(..);
        }
        // 503 is the answer about a kind or a namespace of which the file holds nothing.
        let reply = service.send(&method.to_uppercase(), &path, &[], &body);
        assert!(reply.status < 500 || reply.text().contains("cannot see"), "{path} {manifest}: {}", reply.text());
    }
    super::assert_lacks("the log", &service.process.log(), "panicked");
}

/// The backup's checksums are made to fit, so that the damage reaches the decoders behind them.
#[test]
fn any_backup_is_restored_or_refused() {
    let content = zstd::decode_all(&Service::of(&shop(), &[]).fetch("/v1/backup").bytes[..]).unwrap();
    let (signature, mut rest) = content.split_at(content.iter().position(|byte| *byte == b'\n').unwrap() + 1);
    let mut records = Vec::new();
    while let Some((length, tail)) = rest.split_first_chunk() {
        let record;
        (record, rest) = tail.split_at(u32::from_le_bytes(*length) as usize);
        records.push(record.to_vec());
    }
    let end = records.pop().unwrap();
    let restore = |records: &[Vec<u8>]| {
        let checksum = crc32fast::hash(&records.concat());
        let end = [&end[..end.len() - 4], &checksum.to_le_bytes()].concat();
        let framed =
            records.iter().chain([&end]).map(|it| [&u32::try_from(it.len()).unwrap().to_le_bytes(), &it[..]].concat());
        let (content, folder) = ([signature, &Vec::from_iter(framed.flatten())].concat(), tempfile::tempdir().unwrap());
        std::fs::write(folder.path().join("backup"), zstd::encode_all(&content[..], 0).unwrap()).unwrap();
        Ran::of(command().current_dir(&folder).args(["restore", "backup", "--data-dir=data"]))
    };
    assert_eq!(restore(&records).code, 0);

    let mut random = Rng::with_seed(1);
    for case in 0..rounds(40, 1_500) {
        let mut records = records.clone();
        // The last record, the head, has the most numbers.
        let index = if case % 4 == 0 { records.len() - 1 } else { random.usize(..records.len()) };
        let place = random.usize(..records[index].len());
        match random.u8(..6) {
            0 => drop(records.remove(index)),
            1 => records.insert(0, records[index].clone()),
            2 => drop(records[index].splice(place..=place, [253].into_iter().chain([255; 8]))),
            _ => records[index][place] = random.u8(..),
        }
        let ran = restore(&records);
        assert!([0, 2].contains(&ran.code) && !ran.err.contains("panicked"), "case {case}: {ran:?}");
    }
}
