import gc
import weakref

import numpy as np
import pytest
from matplotlib.backend_bases import LocationEvent, MouseButton, MouseEvent, NavigationToolbar2
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore, FigureManagerWebAgg
from matplotlib.figure import Figure

import srmvec

SEP = np.array([1.0, 0.8, 0.5, 0.9, 0.1, 0.0])
POS = np.array([0.9, 0.8, 0.7, 0.2, 0.1, 0.0])
CHART = srmvec.DecisionChart(POS, SEP, np.array([0, 1]), np.arange(5), {}, None, None)


def browser_axes():
    canvas = FigureCanvasWebAggCore(Figure())
    FigureManagerWebAgg(canvas, 1)
    return canvas.figure.add_subplot()


@pytest.fixture
def picker():
    return srmvec.plot.choose_centers(CHART, ax=browser_axes())


def send(ax, name, point, button=MouseButton.LEFT, **options):
    canvas = ax.figure.canvas
    canvas.draw()
    x, y = ax.transData.transform(point)
    if name == "motion_notify" and hasattr(MouseEvent(name, canvas, x, y), "buttons"):
        options["buttons"] = {button}
    event = MouseEvent(f"{name}_event", canvas, x, y, button, **options)
    canvas.callbacks.process(event.name, event)


def drag(ax, start, end, button=MouseButton.LEFT):
    for name, point in (("button_press", start), ("motion_notify", end), ("button_release", end)):
        send(ax, name, point, button)


def click(ax, point, button=MouseButton.LEFT):
    drag(ax, point, point, button)


def test_a_drag_sets_both_thresholds_as_it_goes(picker):
    send(picker.ax, "button_press", (0.7, 0.5))
    send(picker.ax, "motion_notify", (0.4, 0.5))
    assert picker.centers.tolist() == [0, 1, 2]
    send(picker.ax, "button_release", (0.7, 0.15))
    assert picker.centers.tolist() == [0, 1, 3]
    send(picker.ax, "motion_notify", (0.2, 0.2))
    assert picker.centers.tolist() == [0, 1, 3]
    assert [text.get_text() for text in picker.ax.texts] == ["0", "1", "3"]
    assert picker.ax.get_title().startswith("3 centres\nCorner at Sep 0.")


def test_a_drag_past_the_axes_stops_at_their_edge_and_may_choose_none(picker):
    limits = picker.ax.axis()
    drag(picker.ax, (0.5, 0.5), (-0.1, -0.1))
    assert picker.centers.tolist() == [0, 1, 2, 3, 4]
    drag(picker.ax, (0.5, 0.5), (1.1, 1.0))
    picker.ax.figure.canvas.draw()
    assert picker.centers.tolist() == []
    assert picker.ax.axis() == limits


def test_a_click_toggles_even_if_the_hand_slips(picker):
    drag(picker.ax, (0.9, 0.2), (0.904, 0.2))
    assert picker.centers.tolist() == [0, 1, 3]
    click(picker.ax, (1.005, 0.9))
    assert picker.centers.tolist() == [1, 3]
    assert CHART.centers.tolist() == [0, 1]


def test_a_click_on_a_centre_is_not_taken_by_an_object_beneath_it():
    sep, pos = np.array([1, 0.5, 0.504, 0]), np.array([1, 0.5, 0.5, 0])
    chart = srmvec.DecisionChart(pos, sep, np.array([0, 1]), np.arange(4), {}, None, None)
    picker = srmvec.plot.choose_centers(chart, ax=browser_axes())
    click(picker.ax, (0.504, 0.5))
    assert picker.centers.tolist() == [0]


def test_other_gestures_change_nothing(picker):
    click(picker.ax, (0.3, 0.4))
    click(picker.ax, (0.9, 0.2), MouseButton.RIGHT)
    drag(picker.ax, (-0.05, 0.5), (0.4, 0.5))
    send(picker.ax, "button_press", (0.3, 0.4), dblclick=True)
    send(picker.ax, "motion_notify", (0.2, 0.15))
    assert picker.centers.tolist() == [0, 1]


def test_leaving_the_figure_ends_a_drag(picker):
    send(picker.ax, "button_press", (0.7, 0.5))
    send(picker.ax, "motion_notify", (0.4, 0.5))
    canvas = picker.ax.figure.canvas
    canvas.callbacks.process(
        "figure_leave_event", LocationEvent("figure_leave_event", canvas, 0, 0)
    )
    send(picker.ax, "motion_notify", (0.2, 0.15))
    assert picker.centers.tolist() == [0, 1, 2]


@pytest.mark.parametrize("tool", ["zoom", "pan"])
def test_zoom_and_pan_are_left_alone(picker, tool):
    switch, limits = getattr(NavigationToolbar2(picker.ax.figure.canvas), tool), picker.ax.axis()
    switch()
    drag(picker.ax, (0.6, 0.75), (0.4, 0.6))
    assert picker.ax.axis() != limits
    assert picker.centers.tolist() == [0, 1]
    switch()
    click(picker.ax, (0.5, 0.7))
    assert picker.centers.tolist() == [0, 1, 2]


def test_the_figure_keeps_the_picker_alive():
    ax = browser_axes()
    reference = weakref.ref(srmvec.plot.choose_centers(CHART, ax=ax))
    gc.collect()
    click(ax, (0.5, 0.7))
    assert reference().centers.tolist() == [0, 1, 2]


def test_clearing_the_axes_retires_the_picker(picker):
    picker.ax.clear()
    fresh = srmvec.plot.choose_centers(CHART, ax=picker.ax)
    click(picker.ax, (0.5, 0.7))
    assert (picker.centers.tolist(), fresh.centers.tolist()) == ([0, 1], [0, 1, 2])


@pytest.mark.filterwarnings("error")
def test_only_a_static_figure_warns():
    assert "Drag" in srmvec.plot.choose_centers(CHART, ax=browser_axes()).ax.get_title()
    with pytest.warns(UserWarning, match="not interactive.*ipympl"):
        picker = srmvec.plot.choose_centers(CHART, ax=Figure().add_subplot())
    assert "not interactive" in picker.ax.get_title()


def test_the_choice_can_be_clustered():
    rng = np.random.default_rng(0)
    result = srmvec.cluster(6 * np.eye(3).repeat(30, 0) + rng.normal(size=(90, 3)), n_clusters=3)
    picker, first = srmvec.plot.choose_centers(result, ax=browser_axes()), result.centers[0]
    click(picker.ax, (result.chart.sep[first], result.chart.pos[first]))
    again = srmvec.cluster(result.affinity, centers=picker.centers)
    assert again.centers.tolist() == result.centers[1:].tolist()
