import pytest
from matplotlib.figure import Figure

from selective_labels.core.style import as_svg, house_style, save_figure


@pytest.mark.renders
def test_a_figure_is_laid_out_and_then_drawn_once_for_each_format(tmp_path):
    with house_style():
        axes = (figure := Figure(figsize=(5, 2))).subplots()
        axes.set_yticks([0, 1], ["a label too long for the usual margin", "b"])
    draws = []
    figure.canvas.mpl_connect("draw_event", draws.append)
    save_figure(figure, [tmp_path / "f.png", tmp_path / "f.pdf"])
    assert b"usual margin" in as_svg(figure)
    assert len(draws) == 3
    assert axes.get_tightbbox().x0 >= 0
