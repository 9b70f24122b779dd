"""Choose, step by step, between all threads and one. The results are the same either way."""

_FORGETTING = 0.99
_WAKING = 4  # times the usual cost, up to which a slow first step is put down to waking threads


class ThreadChooser:
    """Threads meet at each step, so one busy core can make them 30 times slower than none.

    This keeps a running cost for each choice and takes the lower. The other one fades, so that it
    is tried again, and the later the worse it was.
    """

    def __init__(self, most: int) -> None:
        self._costs = {most: 0.0, 1: 0.0}
        self._loaded: set[int] = set()
        self._on_trial, self._waking = True, False
        self.threads = most

    def step_done(self, seconds: float, size: int) -> None:
        used, cost = self.threads, seconds / max(size, 1)
        if used not in self._loaded:  # a choice's first step loads its kernel
            self._loaded.add(used)
            return
        known, waking, self._waking = self._costs[used], self._waking, False
        if waking and cost < _WAKING * max(self._costs.values()):
            return
        for threads in self._costs:
            self._costs[threads] *= _FORGETTING
        # A trial counts in full; one slow step does not unseat a choice that has done well.
        steady = not self._on_trial and known > 0
        self._costs[used] = (3 * known + min(cost, 2 * known)) / 4 if steady else cost
        self.threads = min(self._costs, key=self._costs.__getitem__)
        self._on_trial = self._waking = self.threads != used
