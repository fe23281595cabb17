"""Forks, interrupts and exits that come at any moment."""

import pytest
import scripts

# Python ends the threads where they stand, with whatever they hold.
UNFINISHED = {"LSAN_OPTIONS": "detect_leaks=0"}


def briefly_and_at_length(short, long):
    return pytest.mark.parametrize("rounds", [short, pytest.param(long, marks=pytest.mark.slow)])


@briefly_and_at_length(4, 100)
def test_a_child_forked_while_threads_compile_and_run_can_do_both(rounds):
    assert scripts.run("upsets.py", "fork_while_busy", rounds, **UNFINISHED) == str(rounds)


@briefly_and_at_length(40, 600)
def test_after_an_interrupt_at_any_moment_the_next_call_works(rounds):
    interruptions = scripts.run("upsets.py", "interrupt_at_random", rounds, HALIDE_C_CACHE="off")
    assert int(interruptions) > rounds // 2


@briefly_and_at_length(3, 40)
def test_a_process_exits_cleanly_with_runs_and_compiles_in_flight(rounds):
    for seed in range(rounds):
        with_device = int(seed % 4 == 3)
        assert (
            scripts.run("upsets.py", "exit_while_busy", seed, with_device, **UNFINISHED)
            == "leaving"
        )


def test_a_process_exits_cleanly_with_threads_inside_extern_functions():
    assert scripts.run("upsets.py", "exit_from_within_runs", **UNFINISHED) == "leaving"
