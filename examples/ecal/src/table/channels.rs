//! The columns that describe a channel.

use anyhow::{Result, bail};

use super::read::{Column, DETECTOR, Row, Table, whole_number};
use crate::conditions::Conditions;
use crate::digi::{Digi, GAINS, Gain, MAX_COUNT, SAMPLES, Sample, USUAL_PEDESTAL};

/// By gain: the columns of the pedestal and of its noise.
const CALIBRATION: [[&str; 2]; GAINS] =
    [["pedestal", "rms"], ["pedestal_gain6", "rms_gain6"], ["pedestal_gain1", "rms_gain1"]];

fn per_sample(prefix: &str) -> impl Iterator<Item = String> {
    (0..SAMPLES).map(move |sample| format!("{prefix}{sample}"))
}

/// The names of [`cells`].
pub fn header() -> impl Iterator<Item = String> {
    let calibration = CALIBRATION.into_iter().flatten();
    [DETECTOR]
        .into_iter()
        .chain(calibration)
        .map(String::from)
        .chain(per_sample("adc"))
        .chain(per_sample("gain"))
}

pub fn cells(digi: &Digi) -> impl Iterator<Item = String> {
    let calibration = (0..GAINS).flat_map(|gain| [digi.pedestals[gain], digi.rms[gain]]);
    [digi.detector.name().to_owned()]
        .into_iter()
        .chain(calibration.map(|number| number.to_string()))
        .chain(digi.samples.map(|sample| sample.count().to_string()))
        .chain(digi.samples.map(|sample| sample.gain().label().to_owned()))
}

/// Where a file keeps them.
pub struct Layout {
    calibration: Vec<[Option<Column>; 2]>,
    counts: Vec<Column>,
    /// Empty if every sample has gain 12.
    gains: Vec<Column>,
}

impl Layout {
    pub fn of(table: &Table) -> Result<Self> {
        let all = |prefix| {
            per_sample(prefix).map(|name| table.required(&name)).collect::<Result<Vec<_>>>()
        };
        for name in CALIBRATION[Gain::Twelve.index()] {
            table.required(name)?;
        }
        let calibration = CALIBRATION
            .map(|[pedestal, rms]| Ok([table.optional(pedestal)?, table.optional(rms)?]));
        let has_gains = per_sample("gain").any(|name| !matches!(table.optional(&name), Ok(None)));
        // Passing these through would fit every sample as gain 12.
        let is_near = |name: &String| !matches!(table.optional(name), Ok(None));
        if let (false, Some(name)) = (has_gains, per_sample("gain_id").find(is_near)) {
            bail!(
                "the column `{name}` is not read: gains go in `gain0` to `gain9`, as 12, 6, 1, or 0 \
                 for saturated"
            );
        }
        Ok(Self {
            calibration: calibration.into_iter().collect::<Result<_>>()?,
            counts: all("adc")?,
            gains: if has_gains { all("gain")? } else { Vec::new() },
        })
    }

    pub fn has_gains(&self) -> bool {
        !self.gains.is_empty()
    }

    pub fn digi(&self, table: &Table, row: &Row) -> Result<Digi> {
        let detector = table.detector(row)?;
        let mut digi = Digi {
            pedestals: [USUAL_PEDESTAL; GAINS],
            rms: Conditions::of(detector).rms,
            samples: Default::default(),
            detector,
        };
        let at_least = |least: f64| {
            move |cell: &str| {
                cell.parse().ok().filter(|number| (least..=MAX_COUNT.into()).contains(number))
            }
        };
        for (gain, [pedestal, rms]) in self.calibration.iter().enumerate() {
            if let Some(column) = *pedestal {
                digi.pedestals[gain] =
                    table.cell(row, column, "a number from 0 to 4095", at_least(0.0))?;
            }
            if let Some(column) = *rms {
                digi.rms[gain] =
                    table.cell(row, column, "a number from 0.001 to 4095", at_least(0.001))?;
            }
        }

        let count =
            |cell: &str| whole_number(cell)?.try_into().ok().filter(|count| *count <= MAX_COUNT);
        let gain = |cell: &str| {
            let label = whole_number(cell)?.to_string();
            Gain::ALL.into_iter().find(|gain| gain.label() == label)
        };
        for (at, column) in self.counts.iter().enumerate() {
            let count = table.cell(row, *column, "a whole number from 0 to 4095", count)?;
            let gain = match self.gains.get(at) {
                Some(column) => table.cell(row, *column, "12, 6, 1, or 0 for saturated", gain)?,
                None => Gain::Twelve,
            };
            digi.samples[at] = Sample::new(count, gain);
        }
        Ok(digi)
    }
}
