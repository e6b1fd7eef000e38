use super::*;
use crate::random::Random;

fn column(values: Values<'_>) -> Column<'_> {
    Column { values, missing: None }
}

fn fitted(values: Values, most_bins: usize) -> Bins {
    Bins::fit(&[column(values)], &[Kind::Number], most_bins, Workers::new(1)).unwrap()
}

fn binned(bins: &Bins, column: Column) -> Vec<u8> {
    cut(bins, column, &Cuts::Any)
}

/// The bins of one column, on which all instruction sets must agree.
fn cut(bins: &Bins, column: Column, cuts: &Cuts) -> Vec<u8> {
    let with = |instructions| {
        let (columns, mut blocks) = ([column], [Block::default()]);
        let binner = bins.binner(&columns, [cuts], instructions).unwrap();
        let block = |start: usize| {
            let end = column.rows().min(start + BLOCK);
            binner.bin(start..end, &mut blocks);
            blocks[0].0[..end - start].to_vec()
        };
        (0..column.rows()).step_by(BLOCK).flat_map(block).collect::<Vec<_>>()
    };
    let first = with(Instructions::best());
    assert!(Instructions::available().all(|instructions| with(instructions) == first));
    first
}

fn sizes(bins: &[u8]) -> Vec<usize> {
    let mut sorted = bins.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(u8::eq).map(<[u8]>::len).collect()
}

#[test]
fn a_bin_is_one_more_than_the_edges_below_the_value() {
    let random = &mut Random::new(1);
    let mut values: Vec<f64> = (0..3000).map(|_| (random.unit() - 0.5).powi(5) * 1e4).collect();
    values.extend([
        f64::NAN,
        -f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        0.0,
        -0.0,
        f64::MIN_POSITIVE,
    ]);
    for most_bins in [2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 255] {
        let bins = fitted(Values::F64(&values), most_bins);
        let Edges::Float(edges) = &bins.features()[0] else { panic!() };
        assert!(edges.len() == most_bins - 1 && edges.iter().all(|edge| values.contains(edge)));
        let plain = |&value: &f64| match value.is_nan() {
            true => MISSING,
            false => 1 + edges.iter().filter(|&&edge| edge < value).count() as u8,
        };
        assert_eq!(
            binned(&bins, column(Values::F64(&values))),
            values.iter().map(plain).collect::<Vec<_>>()
        );
    }
}

#[test]
fn few_values_get_a_bin_each_however_large_or_rare() {
    let mut values = vec![i64::MAX - 3; 5000];
    values.extend([i64::MIN, i64::MAX - 2, i64::MAX - 1, i64::MAX]);
    let bins = fitted(Values::I64(&values), 5);
    assert_eq!(binned(&bins, column(Values::I64(&values)))[4999..], [2, 1, 3, 4, 5]);
    let large = [u64::MAX - 1, 0, u64::MAX];
    assert_eq!(binned(&fitted(Values::U64(&large), 255), column(Values::U64(&large))), [2, 1, 3]);
}

#[test]
fn the_other_values_share_the_bins_that_a_common_one_leaves() {
    for common in [-1, 500, 5000] {
        let values: Vec<i32> = (0..2540).chain([common; 20_000]).collect();
        let mut sizes =
            sizes(&binned(&fitted(Values::I32(&values), 255), column(Values::I32(&values))));
        sizes.sort_unstable();
        assert!(sizes.len() >= 250 && sizes[sizes.len() - 2] <= 12, "{sizes:?}");
    }
}

#[test]
fn a_value_has_the_same_bin_in_every_type() {
    let (trained, scored): (Vec<i32>, Vec<i32>) = ((-400..400).collect(), (0..500).collect());
    let halves: Vec<f64> = trained.iter().map(|&value| f64::from(value) / 2.0).collect();
    for bins in [fitted(Values::I32(&trained), 255), fitted(Values::F64(&halves), 255)] {
        let expected = binned(&bins, column(Values::I32(&scored)));
        macro_rules! as_type {
            ($($variant:ident $kind:ty),*) => {$(
                let values: Vec<$kind> = scored.iter().map(|&value| value as $kind).collect();
                assert_eq!(binned(&bins, column(Values::$variant(&values))), expected);
            )*};
        }
        as_type!(F32 f32, F64 f64, I64 i64, U64 u64);
    }
    let prices: Vec<f64> = (0..200).map(|cents| f64::from(cents) / 100.0).collect();
    let (bins, narrow) =
        (fitted(Values::F64(&prices), 255), prices.iter().map(|&price| price as f32));
    assert_eq!(
        binned(&bins, column(Values::F32(&narrow.collect::<Vec<_>>()))),
        (1..=200).collect::<Vec<_>>()
    );
}

#[test]
fn the_matrix_holds_each_rows_bins_and_counts_them() {
    const ROWS: usize = 5 * TASK + 11;
    let random = &mut Random::new(2);
    let numbers: Vec<i64> = (0..ROWS).map(|_| random.below(1000) as i64).collect();
    let gaps: Vec<bool> = (0..ROWS).map(|_| random.below(4) == 0).collect();
    let levels: Vec<u8> = (0..ROWS).map(|_| random.below(3) as u8).collect();
    let gappy = Column { values: Values::I64(&numbers), missing: Some(&gaps) };
    let columns = [gappy, column(Values::Bins(&levels)), column(Values::I64(&numbers))];
    let (kinds, workers) = ([Kind::Number, Kind::Category(3), Kind::Number], Workers::new(2));
    let bins = Bins::fit(&columns, &kinds, 255, workers).unwrap();
    let mut bytes = vec![0; ROWS * row_stride(3)];
    bins.write_rows(&columns, &mut bytes, workers).unwrap();
    let matrix = Matrix::new(&bins, &bytes).unwrap();

    let mut counts = vec![0; 3 * 3 * BINS];
    for (feature, &column) in columns.iter().enumerate() {
        let alone = binned(&Bins(vec![bins.features()[feature].clone()]), column);
        for (row, &bin) in alone.iter().enumerate() {
            assert_eq!(matrix.row(row as u32)[feature], bin);
            assert!(feature > 0 || (bin == MISSING) == gaps[row]);
            counts[(usize::from(levels[row]) * 3 + feature) * BINS + usize::from(bin)] += 1;
        }
    }
    assert_eq!(matrix.count(&levels, 3, workers).unwrap(), counts);
}

#[test]
fn coarse_bins_lie_on_the_same_side_of_each_cut_as_exact_ones() {
    let random = &mut Random::new(5);
    let mut floats: Vec<f64> = (0..700).map(|_| (random.unit() - 0.5).powi(9) * 1e23).collect();
    floats[3] = f64::NAN;
    let narrow: Vec<f32> = floats.iter().map(|&value| value as f32).collect();
    // Some edges lie beyond what these can hold.
    let signed: Vec<i64> = floats.iter().map(|&value| value as i64).collect();
    let unsigned: Vec<u64> = floats.iter().map(|&value| value as u64).collect();
    let bins = fitted(Values::F64(&floats), 200);
    let all =
        [Values::F64(&floats), Values::F32(&narrow), Values::I64(&signed), Values::U64(&unsigned)];
    for (values, count) in all.into_iter().cycle().zip((1..15).cycle()).take(280) {
        let chosen: Vec<u8> = (0..count).map(|_| random.below(BINS) as u8).collect();
        let mut cuts = Cuts::NONE;
        chosen.iter().for_each(|&bin| cuts.add(bin));
        let (exact, coarse) = (binned(&bins, column(values)), cut(&bins, column(values), &cuts));
        for (exact, coarse) in exact.into_iter().zip(coarse) {
            assert_eq!(exact == MISSING, coarse == MISSING);
            assert!(chosen.iter().all(|&bin| (exact > bin) == (coarse > bin)), "{chosen:?}");
        }
    }
}
