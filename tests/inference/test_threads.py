from dsie_torch.training.threads import ThreadChooser


def choices(chooser, costs, steps, sizes=(100,)):
    chosen = []
    for step in range(steps):
        chosen.append(chooser.threads)
        size = sizes[step % len(sizes)]
        chooser.step_done(costs[chooser.threads] * size, size)
    return chosen


def test_idle_cores_are_used_whatever_the_sizes_of_the_steps():
    assert choices(ThreadChooser(4), {4: 1, 1: 3}, 1000, sizes=(1, 1000)).count(4) > 950


def test_busy_cores_cost_little_more_than_one_thread():
    costs = {4: 30, 1: 1}
    assert sum(costs[threads] for threads in choices(ThreadChooser(4), costs, 3000)) < 1.2 * 3000


def test_threads_come_back_once_the_cores_are_free():
    chooser = ThreadChooser(4)
    assert choices(chooser, {4: 30, 1: 3}, 100)[-1] == 1
    assert choices(chooser, {4: 1, 1: 3}, 1500)[-500:].count(4) > 450


def test_one_thread_is_the_only_choice_on_one_core():
    assert set(choices(ThreadChooser(1), {1: 1}, 10, sizes=(0, 5))) == {1}


def test_neither_loading_a_kernel_nor_one_slow_step_turns_threads_off():
    chooser, costs = ThreadChooser(2), {2: 1, 1: 1.8}
    chooser.step_done(1e6, 1)
    assert choices(chooser, costs, 10)[-1] == 2
    chooser.step_done(1e6, 1)
    assert choices(chooser, costs, 10) == [2] * 10


def test_threads_that_are_slow_to_wake_are_still_taken_up_again():
    chooser = ThreadChooser(2)
    chosen = choices(chooser, {2: 30, 1: 3}, 100)
    for _ in range(1500):
        chosen.append(chooser.threads)
        chooser.step_done(3 if chosen[-1] == 1 else 2 if chosen[-2] == 2 else 5, 1)
    assert chosen[-500:].count(2) > 450
