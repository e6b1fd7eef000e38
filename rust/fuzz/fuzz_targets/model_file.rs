//! Reads the postcard sections of a model file, and uses whatever passes its checks.
//!
//! An input is the bins, the head and then each ensemble, with `SEPARATOR` between them. Lengths in
//! its place would turn every insertion into garbage.

#![no_main]

use liftwood_core::bins::{Bins, Column, Edges, Matrix, SingleBinner, Values, row_stride};
use liftwood_core::error::Result;
use liftwood_core::score::{Head, Input, Scorer};
use liftwood_core::shap::{Explainer, Question};
use liftwood_core::simd::Instructions;
use liftwood_core::stored::Stored;
use liftwood_core::tree::Ensemble;
use liftwood_core::whatif::{Change, Sweep, Sweeper};
use liftwood_core::workers::Workers;

const SEPARATOR: &[u8] = b"<section>";
/// Enough for the vector code to be chosen.
const ROWS: usize = 25;
const EXPLAINED_ROWS: usize = 2;
const PLAYERS: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A refusal is as good as a result. Only a panic, a hang or a large allocation is a fault.
    let _ = read_and_use(bytes);
});

fn read_and_use(bytes: &[u8]) -> Result<()> {
    let [bins, head, trees @ ..] = &sections(bytes)[..] else { return Ok(()) };
    let (bins, head) = (Bins::from_bytes(bins)?, Head::from_bytes(head)?);
    let trees = trees.iter().map(|it| Ensemble::from_bytes(it)).collect::<Result<Vec<_>>>()?;
    let ensembles: Vec<_> = trees.iter().collect();
    // Few changes to the trees keep them fit for the head, and the others deserve a run too.
    let inputs = trees.iter().map(Ensemble::width).sum::<usize>() as u32;
    let plain = Head { inputs, steps: Vec::new(), outputs: (0..inputs).collect() };
    let fits = Scorer::new(&bins, &ensembles, &head, Instructions::best()).is_ok();
    let model = Model { bins, ensembles, head: if fits { head } else { plain } };

    let rows = binned_rows(&model.bins)?;
    model.score(&rows)?;
    model.sweep(&rows)?;
    model.explain(&rows)
}

fn sections(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    let is_separator = |it: &[u8]| it[0] == SEPARATOR[0] && it == SEPARATOR;
    while let Some(end) = bytes.windows(SEPARATOR.len()).position(is_separator) {
        found.push(&bytes[..end]);
        bytes = &bytes[end + SEPARATOR.len()..];
    }
    found.push(bytes);
    found
}

/// Bins numbers of each type, and levels that the model may not have.
fn binned_rows(bins: &Bins) -> Result<Vec<u8>> {
    let integers: [i64; ROWS] = std::array::from_fn(|row| (row as i64 - 8).pow(3) << (row / 3));
    let floats = integers.map(|it| if it == 0 { f64::NAN } else { it as f64 / 64.0 });
    let (singles, unsigned) = (floats.map(|it| it as f32), integers.map(|it| it as u64));
    let levels = integers.map(|it| (it / 3) as u8);
    let numbers = [
        Values::F64(&floats),
        Values::I64(&integers),
        Values::F32(&singles),
        Values::U64(&unsigned),
    ];
    let column = |(at, edges): (usize, &Edges)| {
        let values = edges.category_bins().map_or(numbers[at % 4], |_| Values::Bins(&levels));
        Column { values, missing: None }
    };
    let columns: Vec<_> = bins.features().iter().enumerate().map(column).collect();
    let mut rows = vec![0; ROWS * row_stride(columns.len())];
    bins.write_rows(&columns, &mut rows, Workers::new(1))?;
    let single = SingleBinner::new(bins);
    for (feature, column) in columns.iter().enumerate() {
        assert_eq!(single.read(bins, feature, column.values)?.bin(), rows[feature]);
    }
    Ok(rows)
}

struct Model<'a> {
    bins: Bins,
    ensembles: Vec<&'a Ensemble>,
    head: Head,
}

impl Model<'_> {
    fn features(&self) -> usize {
        self.bins.features().len()
    }

    /// A batch under each instruction set must give the bits of single rows.
    fn score(&self, rows: &[u8]) -> Result<()> {
        let (matrix, outputs) = (Matrix::new(&self.bins, rows)?, self.head.outputs.len());
        let chosen: Vec<u32> = (0..ROWS as u32).collect();
        let input = Input::Binned(matrix, &chosen);
        for (row, instructions) in Instructions::available().enumerate() {
            let scorer = Scorer::new(&self.bins, &self.ensembles, &self.head, instructions)?;
            let mut out = vec![0.0; ROWS * outputs];
            scorer.score(input, 0..outputs, &mut out, Workers::new(1))?;
            let (bins, selection) = (matrix.row(row as u32), scorer.select(0..outputs)?);
            let alone = scorer.score_one(&bins[..self.features()], &selection)?;
            for (alone, batch) in alone.zip(out.chunks(ROWS).map(|it| it[row])) {
                assert!(alone.to_bits() == batch.to_bits() || (alone.is_nan() && batch.is_nan()));
            }
            if let Some(ensemble) = self.ensembles.get(row) {
                ensemble.importances(self.features())?;
                let mut out = vec![0.0; ROWS * (ensemble.width() / 2).saturating_sub(1)];
                let _ = scorer.variances(input, row, &mut out, Workers::new(1));
            }
        }
        Ok(())
    }

    fn sweep(&self, rows: &[u8]) -> Result<()> {
        let (features, outputs) = (self.features(), self.head.outputs.len());
        let changes = [
            Change { features: &[0], options: 3, bins: &[0, 2, u8::MAX], by_row: false },
            Change { features: &[features - 1], options: 1, bins: &rows[..ROWS], by_row: true },
        ];
        let versions = 1 + changes.iter().map(|change| change.options).sum::<usize>();
        let sweep = Sweep { bins: rows, stride: row_stride(features), changes: &changes };
        // Each instruction set gets its share of the inputs.
        let sets: Vec<_> = Instructions::available().collect();
        let instructions = sets[outputs % sets.len()];
        Sweeper::new(&self.ensembles, features, &self.head, 0..outputs, instructions)?
            .map_or(Ok(()), |it| it.score(sweep, &mut vec![0.0; outputs * versions * ROWS]))
    }

    fn explain(&self, rows: &[u8]) -> Result<()> {
        let explainer =
            Explainer::new(&self.bins, &self.ensembles, &self.head, Instructions::best())?;
        let rows = &rows[..EXPLAINED_ROWS * row_stride(self.features())];
        let players: Vec<_> = (0..self.features()).map(|at| (at % PLAYERS) as u16).collect();
        let weights = vec![1.0; self.head.outputs.len()];
        let question = Question { weights: &weights, players: &players, pairs: true };
        let mut out = vec![0.0; EXPLAINED_ROWS * question.columns()];
        explainer.explain(Matrix::new(&self.bins, rows)?, question, &mut out, Workers::new(1))
    }
}
