import pytest


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Windows of three from keys of five and three frames. The second frame has no boxes, and the third has three."""
    import kit  # here, so that the process which only hands out tests does not load TensorFlow

    boxes = {"red": (4, 8, 24, 28), "green": (36, 30, 60, 50), "blue": (70, 10, 90, 40)}
    shown = {1: {}, 2: boxes}
    names = [(key, number) for key, count in (("a", 5), ("b", 3)) for number in range(count)]
    frames = [kit.frame(f"{key}_{number}.jpg", shown.get(number, {"green": boxes["green"]})) for key, number in names]
    return kit.run(tmp_path_factory.mktemp("clips"), frames, window={"size": 3})
