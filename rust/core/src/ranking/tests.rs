use super::*;
use crate::random::Random;

struct Columns {
    scores: Vec<f64>,
    arms: Vec<u8>,
    outcomes: Vec<f64>,
    weights: Vec<f64>,
    /// Each row is its own cluster, which brings out its influence.
    clusters: Vec<u32>,
}

impl Columns {
    fn random(rows: usize, score: impl Fn(f64) -> f64) -> Self {
        let mut random = Random::new(1);
        let mut uniform = || (0..rows).map(|_| random.unit()).collect::<Vec<_>>();
        Self {
            scores: uniform().into_iter().map(score).collect(),
            arms: uniform().into_iter().map(|draw| (draw * 3.0) as u8).collect(),
            outcomes: uniform(),
            weights: uniform().into_iter().map(|draw| draw + 0.5).collect(),
            clusters: (0..rows as u32).collect(),
        }
    }

    fn sample(&self) -> Sample<'_> {
        Sample {
            scores: Scores::Float(&self.scores),
            lowest_first: false,
            arms: &self.arms,
            arm: 2,
            outcomes: &self.outcomes,
            is_binary: false,
            arm_weights: [1.0; 2],
            weights: Some(&self.weights),
            clusters: Some(&self.clusters),
        }
    }

    fn area(&self, curve: Curve, threads: usize) -> Measured {
        let workers = Workers::new(threads);
        Ranking::new(&self.sample(), workers).unwrap().area(curve, workers).unwrap()
    }
}

#[test]
fn the_sort_agrees_with_a_plain_stable_one() {
    let shapes: [fn(f64) -> f64; 5] = [
        |draw| draw - 0.5,
        |draw| (draw * 4.0 - 2.0).round(),
        |draw| if draw < 0.001 { f64::NEG_INFINITY } else { 1.0 + draw * 1e-12 },
        |draw| (draw - 0.9).max(0.0),
        |_| 3.0,
    ];
    for shape in shapes {
        let columns = Columns::random(140_001, shape);
        let ranking = Ranking::new(&columns.sample(), Workers::new(2)).unwrap();
        let score = |row: &u32| columns.scores[*row as usize];
        let mut expected = columns.clusters.clone();
        expected.retain(|&row| columns.arms[row as usize] != 1);
        expected.sort_by(|a, b| score(b).partial_cmp(&score(a)).unwrap());
        let blocks = ranking.segments.iter().flat_map(|segment| {
            segment.rows.blocks().map(|(block, _)| &segment.rows.clusters()[block])
        });
        assert!(blocks.eq(expected.chunk_by(|a, b| score(a) == score(b))));
    }
}

#[test]
fn an_influence_is_the_slope_of_the_area_in_the_weight_of_its_row() {
    const STEP: f64 = 1e-3;
    for (rows, levels, stride) in [(40, 1e9, 1), (40, 5.0, 1), (70_000, 1e4, 14_001)] {
        let mut columns = Columns::random(rows, |draw| (draw * levels).floor());
        for curve in [Curve::Qini, Curve::Uplift] {
            let influences = columns.area(curve, 1).influences;
            for row in (0..rows).step_by(stride) {
                let weight = columns.weights[row];
                let [above, below] = [1.0 + STEP, 1.0 - STEP].map(|factor| {
                    columns.weights[row] = weight * factor;
                    columns.area(curve, 1).value
                });
                columns.weights[row] = weight;
                let error = (above - below) / (2.0 * STEP) - influences[row];
                assert!(error.abs() < 1e-5 / rows as f64, "{curve:?}, row {row}: {error}");
            }
        }
    }
}

#[test]
fn any_thread_count_gives_the_same_bits() {
    let columns = Columns::random(200_000, |draw| (draw * 1e5).floor());
    for clusters in [None, columns.sample().clusters] {
        let [one, five] = [1, 5].map(Workers::new).map(|workers| {
            let ranking = Ranking::new(&Sample { clusters, ..columns.sample() }, workers).unwrap();
            (ranking.area(Curve::Qini, workers), ranking.top_lift(0.3, workers))
        });
        assert_eq!(one, five);
    }
}

#[test]
fn uneven_columns_and_a_missing_arm_are_refused() {
    let columns = Columns::random(20, |draw| draw);
    let uneven = Sample { weights: Some(&[1.0]), ..columns.sample() };
    for sample in
        [uneven, Sample { arm: 7, ..columns.sample() }, Columns::random(0, |x| x).sample()]
    {
        assert!(Ranking::new(&sample, Workers::new(1)).is_err());
    }
}
