import pytest

from network_training.augmentation import inflate_surface
from stomach_ssm import Subject, fit, write_results


@pytest.fixture(scope="session")
def distended_fit(example_surface):
    return fit(inflate_surface(example_surface, 1200))


@pytest.fixture(scope="session")
def distended_subject(distended_fit):
    return Subject.of(distended_fit)


@pytest.fixture(scope="session")
def fit_directory(distended_fit, tmp_path_factory):
    directory = tmp_path_factory.mktemp("distended")
    write_results(distended_fit, directory)
    return directory
