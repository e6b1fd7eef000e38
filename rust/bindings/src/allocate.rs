//! Spending a budget over rows and arms.

use liftwood_core::allocate::{self, Cutoff, Market, Units};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::{refusal, run};

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Amounts<'py> = PyReadonlyArray1<'py, f64>;
type Limits = (f64, f64, u64, u64);
type Dealt<'py> = (Array<'py, u8>, Array<'py, u8>, Vec<u64>, [f64; 3]);
type Ladder<'py> =
    (Array<'py, u8>, Array<'py, u32>, Array<'py, u8>, Array<'py, u8>, Array<'py, f64>);

#[derive(FromPyObject)]
struct Priced<'py>(Vec<Amounts<'py>>, Amounts<'py>, Vec<Amounts<'py>>, Vec<Amounts<'py>>);

impl Priced<'_> {
    fn market(&self) -> PyResult<Market<'_>> {
        let Self(scores, value, fixed, per_conversion) = self;
        let [scores, fixed, per_conversion] = [scores, fixed, per_conversion]
            .map(|by_arm| by_arm.iter().map(Amounts::as_slice).collect::<Result<Vec<_>, _>>());
        Market::new(scores?, value.as_slice()?, fixed?, per_conversion?).map_err(refusal)
    }
}

#[pyclass(module = "liftwood.engine._core")]
pub struct BudgetSurvey(allocate::Survey);

#[pymethods]
impl BudgetSurvey {
    #[new]
    fn new(units_per_coin: f64, counts_every_arm: bool) -> Self {
        Self(allocate::Survey::new(Units::new(units_per_coin), counts_every_arm))
    }

    fn add(&mut self, py: Python<'_>, priced: Priced<'_>) -> PyResult<()> {
        let market = priced.market()?;
        run(py, 1, None, |_| {
            self.0.add(&market);
            Ok(())
        })
    }

    fn sums(&self) -> (u64, u128, u128, u128, u64) {
        (self.0.rows, self.0.least, self.0.most, self.0.every_arm, self.0.widest)
    }

    fn cutoff(&mut self, py: Python<'_>, spare: u64) -> PyResult<Limits> {
        let Cutoff { low, high, left, tied } = run(py, 1, None, |_| Ok(self.0.cutoff(spare)))?;
        Ok((low, high, left, tied))
    }
}

#[pyclass(module = "liftwood.engine._core")]
pub struct Dealer(allocate::Dealer);

#[pymethods]
impl Dealer {
    #[new]
    fn new(units_per_coin: f64, cutoff: Limits, explored: f64, seed: u64) -> Self {
        let (low, high, left, tied) = cutoff;
        let cutoff = Cutoff { low, high, left, tied };
        Self(allocate::Dealer::new(Units::new(units_per_coin), cutoff, explored, seed))
    }

    fn deal<'py>(&mut self, py: Python<'py>, priced: Priced<'_>) -> PyResult<Dealt<'py>> {
        let market = priced.market()?;
        let dealt = run(py, 1, None, |_| Ok(self.0.deal(&market)))?;
        let sums = [dealt.profit, dealt.fixed_cost, dealt.conversion_cost];
        Ok((dealt.planned.into_pyarray(py), dealt.arms.into_pyarray(py), dealt.counts, sums))
    }

    #[getter]
    fn spent(&self) -> u128 {
        self.0.spent
    }
}

#[pyfunction]
fn arm_figures<'py>(py: Python<'py>, priced: Priced<'_>) -> PyResult<Array<'py, f64>> {
    let market = priced.market()?;
    let flat = run(py, 1, None, |_| {
        let mut flat = Vec::with_capacity(3 * market.arms() * market.rows());
        for figure in [Market::profit, Market::fixed_cost, Market::conversion_cost] {
            for arm in 0..market.arms() {
                flat.extend((0..market.rows()).map(|row| figure(&market, arm, row)));
            }
        }
        Ok(flat)
    })?;
    Ok(flat.into_pyarray(py))
}

#[pyfunction]
fn hull_steps<'py>(py: Python<'py>, priced: Priced<'_>) -> PyResult<Ladder<'py>> {
    let market = priced.market()?;
    let ladder = run(py, 1, None, |_| Ok(allocate::ladder(&market)))?;
    Ok((
        ladder.first_arms.into_pyarray(py),
        ladder.rows.into_pyarray(py),
        ladder.from.into_pyarray(py),
        ladder.to.into_pyarray(py),
        ladder.slopes.into_pyarray(py),
    ))
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<BudgetSurvey>()?;
    module.add_class::<Dealer>()?;
    module.add_function(wrap_pyfunction!(arm_figures, module)?)?;
    module.add_function(wrap_pyfunction!(hull_steps, module)?)
}
