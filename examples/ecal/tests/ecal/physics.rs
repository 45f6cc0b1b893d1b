//! The results of the fit. `gpu.rs` asks the same of the kernels.

use crate::{AMPLITUDES, Desk, REFERENCE, Row, number, rows};

pub fn check_reference(desk: &Desk) {
    let (fitted, times) = (desk.fit(REFERENCE), rows(include_str!("../data/reference_times.csv")));
    assert_eq!(fitted.len(), 400);
    for (line, ((fitted, reference), time)) in
        (2..).zip(fitted.iter().zip(rows(REFERENCE)).zip(times))
    {
        for column in AMPLITUDES.into_iter().chain(["chi2"]) {
            assert!(
                (number(fitted, column) - number(&reference, column)).abs() < 1e-4,
                "{column} on line {line}"
            );
        }
        for column in ["jitter", "jitter_error"] {
            assert!(
                (number(fitted, column) - number(&time, column)).abs() < 1e-6,
                "{column} on line {line}"
            );
        }
    }
}

#[test]
fn the_fit_matches_the_reference() {
    check_reference(&Desk::new());
}

/// Fits channels that are given as a detector, counts and gains.
fn fit_channels(desk: &Desk, channels: &[(&str, [u16; 10], [u16; 10])]) -> Vec<Row> {
    let columns = |prefix: &str| (0..10).map(|at| format!(",{prefix}{at}")).collect::<String>();
    let mut text = format!(
        "detector,pedestal,rms,pedestal_gain6,pedestal_gain1{}{}\n",
        columns("adc"),
        columns("gain")
    );
    for (detector, counts, gains) in channels {
        let cells: String = counts.iter().chain(gains).map(|cell| format!(",{cell}")).collect();
        text += &format!(
            "{detector},200,{},190,210{cells}\n",
            if *detector == "EB" { 1.1 } else { 2.5 }
        );
    }
    desk.fit(&text)
}

pub fn check_gains(desk: &Desk) {
    let fitted = fit_channels(
        desk,
        &[
            (
                "EB",
                [200, 200, 200, 900, 3900, 4095, 4095, 3500, 2500, 1800],
                [12, 12, 12, 12, 1, 0, 0, 1, 1, 1],
            ),
            (
                "EE",
                [200, 200, 200, 900, 4095, 4095, 4095, 3500, 2500, 1800],
                [12, 12, 12, 12, 0, 0, 0, 1, 1, 1],
            ),
            (
                "EB",
                [200, 200, 200, 200, 300, 1210, 4095, 4095, 3500, 2500],
                [12, 12, 12, 12, 12, 1, 0, 0, 1, 1],
            ),
            // 5000 times the barrel's template, with its peak through gain 6. Sample 4 lags by 800.
            (
                "EB",
                [200, 200, 200, 257, 3191, 2690, 2409, 3568, 2572, 1798],
                [12, 12, 12, 12, 12, 6, 6, 12, 12, 12],
            ),
            (
                "EB",
                [200, 200, 200, 257, 3991, 2690, 2409, 3568, 2572, 1798],
                [12, 12, 12, 12, 12, 6, 6, 12, 12, 12],
            ),
            // 12000 times the endcaps' template, through all three gains.
            (
                "EE",
                [200, 200, 200, 1597, 966, 1210, 1107, 897, 3139, 2255],
                [12, 12, 12, 12, 1, 1, 1, 1, 6, 6],
            ),
        ],
    );
    let expected = [
        (4095.0 * 12.0, "saturated"),
        ((4095.0 - 210.0) * 12.0, "saturated"),
        ((1210.0 - 210.0) * 12.0, "saturated"),
        ((2690.0 - 190.0) * 2.0, "gain_switch"),
    ];
    for (row, (energy, flag)) in fitted.iter().zip(expected) {
        let mut amplitudes = [0.0; 10];
        amplitudes[5] = energy;
        assert_eq!(
            (AMPLITUDES.map(|column| number(row, column)), number(row, "chi2"), &*row["flag"]),
            (amplitudes, 0.0, flag)
        );
    }
    assert!(
        fitted[..3]
            .iter()
            .all(|row| number(row, "jitter") == 0.0 && number(row, "jitter_error") == 0.0)
    );

    // The barrel's time ignores the sample before the switch.
    assert_eq!(fitted[3]["jitter"], fitted[4]["jitter"]);
    assert!(number(&fitted[3], "jitter").abs() < 0.1 && number(&fitted[3], "jitter_error") < 0.1);

    let endcap = &fitted[5];
    assert_eq!(endcap["flag"], "gain_switch");
    assert!((number(endcap, "amp_0") - 12_000.0).abs() < 12.0, "{endcap:?}");
    assert!(number(endcap, "jitter").abs() < 0.1);
    // By SciPy, with a noise of 1.4 × 12 and the correlation of gain 1.
    assert!((number(endcap, "chi2") - 0.113498).abs() < 1e-4, "{endcap:?}");
}

#[test]
fn saturation_and_gain_switches_follow_their_rules() {
    check_gains(&Desk::new());
}

/// A template at any time, along a Catmull-Rom spline. Its first point is sample 3.
fn between_samples(template: &[f64; 9], time: f64) -> f64 {
    let point = |step: f64| {
        template.get((time.floor() + step - 3.0) as isize as usize).copied().unwrap_or(0.0)
    };
    let ([a, b, c, d], u) = ([-1.0, 0.0, 1.0, 2.0].map(point), time - time.floor());
    let cubic = 3.0 * (b - c) + d - a;
    (b + u / 2.0 * (c - a + u * (2.0 * a - 5.0 * b + 4.0 * c - d + u * cubic))).max(0.0)
}

#[test]
fn jitter_recovers_an_injected_shift() {
    // A sample is 25 ns, so these reach 10 ns each way.
    let shifts = [-0.4, -0.3, -0.2, -0.08, 0.0, 0.08, 0.2, 0.3, 0.4];
    let barrel = [0.0114, 0.7582, 1.0, 0.8877, 0.6735, 0.4743, 0.3196, 0.2151, 0.1475];
    let endcaps = [0.1164, 0.7562, 1.0, 0.8972, 0.6868, 0.4915, 0.3441, 0.2457, 0.1741];
    // The offsets are the method's bias, which CMS corrects from a database.
    for (detector, template, offset) in [("EB", barrel, 0.03), ("EE", endcaps, 0.08)] {
        let channels = shifts.map(|shift| {
            let count = |sample| {
                (200.0 + 3000.0 * between_samples(&template, sample as f64 - shift)).round() as u16
            };
            (detector, std::array::from_fn(count), [12; 10])
        });
        let fitted = fit_channels(&Desk::new(), &channels);
        for (row, shift) in fitted.iter().zip(shifts) {
            let error = number(row, "jitter") - offset - shift;
            assert!(
                error.abs() < 0.005 + 0.25 * shift.abs(),
                "{detector}: {shift} is off by {error}"
            );
        }
    }
}
