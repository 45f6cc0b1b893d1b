//! A mean that outliers do not move, with its confidence interval.

pub struct Estimate {
    pub value: f64,
    /// Half the width of the 95% interval.
    pub margin: f64,
}

impl Estimate {
    /// The mean without the lowest and the highest `share` of the values, of which there must be dozens.
    ///
    /// The interval is Tukey and McLaughlin's: the outer values are moved to the limits and still count in
    /// the variance, since the middle ones alone would make it look too small.
    pub fn trimmed_mean(values: &[f64], share: f64) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len() as f64;
        let cut = (count * share) as usize;
        let middle = &sorted[cut..sorted.len() - cut];
        let (low, high) = (middle[0], middle[middle.len() - 1]);
        let winsorized: Vec<_> = sorted.iter().map(|value| value.clamp(low, high)).collect();
        let centre = mean(&winsorized);
        let squares: f64 = winsorized.iter().map(|value| (value - centre).powi(2)).sum();
        let error = (squares / (count - 1.0) * count).sqrt() / middle.len() as f64;
        Self { value: mean(middle), margin: 1.96 * error }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::Estimate;

    /// Cauchy noise has tails so heavy that its plain mean never settles.
    fn noise(seed: (u32, u32)) -> f64 {
        let bits = BuildHasherDefault::<DefaultHasher>::new().hash_one(seed);
        (PI * (bits as f64 / u64::MAX as f64 - 0.5)).tan()
    }

    #[test]
    fn the_interval_is_narrow_and_holds_the_true_value_95_times_in_100() {
        let holds = |trial: &u32| {
            let values: Vec<_> = (0..500).map(|pair| 3.0 + noise((*trial, pair))).collect();
            let Estimate { value, margin } = Estimate::trimmed_mean(&values, 0.2);
            margin < 0.25 && (value - 3.0).abs() < margin
        };
        let held = (0..1000).filter(holds).count();
        assert!((925..=975).contains(&held), "{held} of 1000");
    }
}
