//! How many connections are let in, and how many of them may stay.

use futures_util::FutureExt;

use crate::api::places::{Place, Places, Stay};

fn admit(places: &Places) -> Option<Place> {
    Some(places.admit(async {}).now_or_never()??.1)
}

#[test]
fn the_last_places_are_brief_until_a_long_one_is_free() {
    let of_a_run = Places::new(4, false);
    let open: Vec<_> = std::iter::from_fn(|| admit(&of_a_run)).collect();
    assert!(open.iter().map(Place::stay).eq([Stay::Long; 4]));

    for (descriptors, long, brief) in [(100, 75, 25), (944, 880, 64), (u64::MAX, 16_320, 64)] {
        let places = Places::new(descriptors, true);
        let mut open: Vec<_> = std::iter::from_fn(|| admit(&places)).collect();
        let stays = open.iter().map(Place::stay).collect::<Vec<_>>();
        assert!(stays == [vec![Stay::Long; long], vec![Stay::Brief; brief]].concat());
        open.pop();
        assert_eq!(admit(&places).unwrap().stay(), Stay::Brief);
        open.remove(0);
        assert_eq!(admit(&places).unwrap().stay(), Stay::Long);
        assert!(places.all_free().now_or_never().is_none());
        open.clear();
        assert!(places.all_free().now_or_never().is_some());
    }
}
