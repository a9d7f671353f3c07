from hypothesis import given, seed, settings
from hypothesis import strategies as st

from evolve.strategies.pool import Pool
from tests.support.members import BODIES, member

ARRIVALS = st.lists(
    st.tuples(
        st.integers(-5, 5).map(float),
        st.integers(0, len(BODIES) - 1),
        st.none() | st.lists(st.sampled_from([0.0, 1.0, -2.5, 1e308]), min_size=1, max_size=2),
    ),
    min_size=1,
    max_size=20,
)


def kept(pool):
    return sorted(each.id for each in pool.members)


@seed(1)
@settings(deadline=None)
@given(ARRIVALS, st.integers(1, 6), st.floats(0, 1))
def test_the_pool_is_bounded_and_keeps_the_best(arrivals, size, weight):
    pool = Pool(size, weight)
    for id, arrival in enumerate(arrivals):
        pool.admit(member(id, *arrival))
        ideas = {tuple(each[2] or [at, 0, 0]) for at, each in enumerate(arrivals[: id + 1])}
        assert len(pool.members) == min(size, len(ideas) if weight else id + 1)
        assert pool.best.merit == max(score for score, _, _ in arrivals[: id + 1])
        assert all(0 <= standing.fitness <= 1 for standing in pool.standings())


@seed(2)
@settings(deadline=None)
@given(ARRIVALS, st.integers(1, 6))
def test_without_novelty_the_pool_is_the_best_n(arrivals, size):
    members = [member(id, *arrival) for id, arrival in enumerate(arrivals)]
    best = sorted(members, key=lambda each: (-each.merit, each.id))[:size]
    assert kept(Pool(size, 0, members)) == sorted(each.id for each in best)


@seed(3)
@settings(deadline=None)
@given(ARRIVALS, st.floats(0, 1))
def test_the_scores_scale_does_not_matter(arrivals, weight):
    def pool(scale):
        return Pool(
            4, weight, [member(i, scale(s), *rest) for i, (s, *rest) in enumerate(arrivals)]
        )

    assert kept(pool(lambda score: score)) == kept(pool(lambda score: 1000 * 2**score))


@seed(4)
@settings(deadline=None)
@given(ARRIVALS, st.integers(1, 12))
def test_those_who_have_left_do_not_count_in_the_ranks(arrivals, size):
    pool = Pool(size, 0.5)
    for id, arrival in enumerate(arrivals):
        pool.admit(member(id, *arrival))
        assert pool.standings() == Pool(size, 0.5, pool.members).standings()
        assert pool.fittest() == [standing.member for standing in pool.standings()]


def test_novelty_admits_a_worse_but_different_program():
    members = [member(0, 10), member(1, 9), member(2, 8), member(3, 7, shape=2)]
    assert kept(Pool(3, 0, members)) == [0, 1, 2]
    assert kept(Pool(3, 0.5, members)) == [0, 1, 3]


def test_the_same_behaviour_is_the_same_idea_whatever_the_text():
    members = [member(0, 1, 0, (1, 2)), member(1, 1, 1, (1, 2)), member(2, 1, 0, (5, 9))]
    assert Pool(3, 1, members).standings()[0].member.id == 2


def test_an_early_entrant_loses_its_novelty_to_a_twin():
    pool = Pool(9, 1, [member(0, 1, 2), member(1, 1, 0), member(2, 1, 0), member(3, 1, 3)])
    before = next(s.novelty for s in pool.standings() if s.member.id == 0)
    pool.admit(member(4, 1, 2))
    assert next(s.novelty for s in pool.standings() if s.member.id == 0) < before
