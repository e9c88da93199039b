from pathlib import Path

import pytest

from octgauge import demo


@pytest.mark.acceptance
def test_demo_distinguishes_disease_from_degradation(tmp_path):
    result = demo(tmp_path, workers=1)
    scans = result.scans.assign(name=[Path(path).stem.split()[0] for path in result.scans.path])
    verdicts = scans.set_index("name").verdict
    assert set(verdicts.filter(regex="healthy|drusen|capillary")) == {"good"}
    assert set(verdicts.filter(regex="cataract|cut-off|blink|restless|floater")) == {"poor"}
    assert set(verdicts.filter(regex="haze|oblique")) == {"sufficient"}
    assert result.report.is_file()
    assert set(verdicts.filter(regex="edema")) <= {"good", "sufficient"}
    fluid = result.lesions.query("sector == 'all' and lesion in ('irf', 'srf') and volume_nl > 3")
    assert set(fluid["participant"]) == {"P03"}
    assert result.notes == ()

    retina = result.thickness.query("layer == 'retina' and sector == 'C0'")
    central_um = retina.pivot(index="participant", columns="visit", values="thickness_um")
    change_um = (central_um["month 6"] - central_um["baseline"]).dropna()
    assert change_um.to_dict() == pytest.approx({"P01": 0, "P03": 65}, abs=15)
    assert {"G", "TS"} <= set(result.thickness["sector"])
    assert demo(tmp_path, workers=1).reused == len(scans)
