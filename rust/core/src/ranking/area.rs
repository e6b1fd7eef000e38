//! The uplift and Qini curves, and the area between each and the straight line to its end.

use super::sums::Sums;
use super::{Measured, Ranking, Segment};
use crate::error::Result;
use crate::workers::Workers;

#[derive(Clone, Copy, Debug)]
pub enum Curve {
    /// The lift so far times the share of all weight so far.
    Uplift,
    /// The lift so far times the share of the treated arm's weight so far.
    Qini,
}

/// A point of a curve, before its axes are scaled to shares. The default is the origin.
#[derive(Clone, Copy, Default)]
struct Point {
    mass: f64,
    height: f64,
    height_slope: Sums,
}

/// An area under a curve, and its slope in the sums of any block that comes before it.
#[derive(Clone, Copy, Default)]
struct Area {
    size: f64,
    slope: Sums,
}

impl Curve {
    /// Picks out the weight that multiplies the lift.
    #[inline]
    fn reach(self) -> Sums {
        match self {
            Self::Uplift => Sums::MASS,
            Self::Qini => Sums { weight: [0.0, 1.0], outcome: [0.0; 2] },
        }
    }

    /// There is none until both arms have been seen.
    #[inline(always)]
    fn point(self, sums: Sums) -> Option<Point> {
        if !sums.has_both_arms() {
            return None;
        }
        let (reach, (lift, lift_slope)) = (self.reach().dot(sums), sums.lift());
        let height_slope = self.reach() * lift + lift_slope * reach;
        Some(Point { mass: sums.mass(), height: reach * lift, height_slope })
    }

    fn area_under(self, segment: &Segment) -> Area {
        let (mut area, mut last) = (Area::default(), self.point(segment.start).unwrap_or_default());
        for point in segment.cumulative().filter_map(|sums| self.point(sums)) {
            area.extend(last, point);
            last = point;
        }
        area
    }
}

impl Area {
    #[inline(always)]
    fn extend(&mut self, from: Point, to: Point) {
        let half_width = (to.mass - from.mass) / 2.0;
        self.size += (from.height + to.height) * half_width;
        self.slope = self.slope + (from.height_slope + to.height_slope) * half_width;
    }
}

impl Ranking {
    /// The shares and the heights of the curve's points, from the origin on.
    pub fn curve(&self, curve: Curve) -> (Vec<f64>, Vec<f64>) {
        let (mass, reach) = (self.total.mass(), curve.reach().dot(self.total));
        std::iter::once(Point::default())
            .chain(self.cumulative().filter_map(|sums| curve.point(sums)))
            .map(|point| (point.mass / mass, point.height / reach))
            .unzip()
    }

    pub fn area(&self, curve: Curve, workers: Workers) -> Result<Measured> {
        let first = self.cumulative().find_map(|sums| curve.point(sums)).unwrap_or_default();
        let (mass, reach) = (self.total.mass(), curve.reach().dot(self.total));
        if first.mass == mass {
            // The curve is the straight line itself; the sums below would leave rounding errors.
            let influences = vec![0.0; self.cluster_count];
            return Ok(Measured { value: 0.0, variance: 0.0, influences });
        }
        // Each segment's area together with that of all the later ones.
        let mut onward = workers.map(self.segments.iter(), |segment| curve.area_under(segment))?;
        let mut whole = Area::default();
        for area in onward.iter_mut().rev() {
            whole = Area { size: whole.size + area.size, slope: whole.slope + area.slope };
            *area = whole;
        }
        let scale = 1.0 / (mass * reach);
        let (under, (lift, lift_slope)) = (whole.size * scale, self.total.lift());
        // Every row also moves the ends of both axes, and the straight line.
        let frame_slope =
            Sums::MASS * (under / mass) + curve.reach() * (under / reach) + lift_slope * 0.5;
        self.measured(under - lift / 2.0, workers, |segment| {
            let (onward, mut passed) =
                (onward[segment].slope * scale - frame_slope, Area::default());
            let mut last = curve.point(self.segments[segment].start).unwrap_or_default();
            #[inline(always)]
            move |sums| {
                // A block widens its own trapezoid and moves every point from its end on.
                let slope = |to: Point| {
                    let widening = Sums::MASS * ((last.height + to.height) / 2.0);
                    let unmoved = passed.slope + last.height_slope * ((to.mass - last.mass) / 2.0);
                    onward + (widening - unmoved) * scale
                };
                let Some(point) = curve.point(sums) else { return slope(first) };
                let slope = slope(point);
                passed.extend(last, point);
                last = point;
                slope
            }
        })
    }
}
