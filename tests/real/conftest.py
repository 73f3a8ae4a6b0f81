"""A test that takes `k3s` or `rancher` runs once for each that the caller has named."""

import pytest

from support.real.programs import k3s_programs, rancher_images


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    for name, programs in (("k3s", k3s_programs()), ("rancher", rancher_images())):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, programs, ids=str)
