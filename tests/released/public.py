"""Cases on the public datasets, which no committed recording may hold."""

from functools import partial

from tests.released.case import Case

# name: (training file, options, test file)
_FILES = {
    "admissions": ("binary.csv", "l2=0&categorical=rank", None),
    "exams": ("ex2data1.txt", "label=last&l2=0", None),
    "chips": ("ex2data2.txt", "label=last&degree=6&standardize=false", None),
    "colic": ("horseColicTraining.txt", "label=last", "horseColicTest.txt"),
    "higgs": ("binary.train", "", "binary.test"),
    "wine": ("wine.data", "folds=5", None),
    "heart": ("heart_scale", "l1=auto", None),
    "agaricus": ("agaricus.txt.train", "", "agaricus.txt.test"),
    "a1a": ("a1a", "", "a1a.t"),
    "titanic": ("titanic.csv", "label=Survived&ignore=PassengerId,Name,Ticket,Cabin", None),
    "titanic-whole": ("titanic.csv", "label=Survived", None),
    "telco": ("Telco-Customer-Churn.csv", "label=Churn&test_fraction=0.2", None),
    "telco-no-label": ("Telco-Customer-Churn.csv", "", None),
    "watermelon": ("watermelon3_0a.csv", "label=last&ignore=1&encoding=gbk", None),
    "watermelon-no-encoding": ("watermelon3_0a.csv", "label=last", None),
    "births": ("birthwt.csv", "l2=0&categorical=race", None),
    "birth-weights": ("birthwt.csv", "label=lwt&task=regression&categorical=race", None),
    "messages": ("SMSSpamCollection", "", None),
    "attrition": ("tables/attrition.csv", "l1=0.005", None),
    "credit": ("tables/credit.csv", "l2=0", None),
    "hmda": ("tables/hmda.csv", "class_weight=balanced&folds=3", None),
    "hmeq": ("tables/hmeq.csv", "degree=2", None),
    "mlc-churn": ("tables/mlc_churn.csv", "group=state&folds=3", None),
    "phoneme": ("tables/phoneme.csv", "degree=3&test_fraction=0.2", None),
    "pima": ("tables/pima.csv", "l2=auto&missing=NA", None),
}
_REPORTED = ("chips", "titanic-whole")


def _run(folder, name, service):
    training, query, test = _FILES[name]
    content = (folder / training).read_bytes()
    model = service.trained(f"public {name}", lambda _: service.post(f"/train?{query}", content))
    if not model.is_success:
        return model
    rows, model_id = (folder / (test or training)).read_bytes(), model.json()["id"]
    head = b"".join(rows.splitlines(keepends=True)[:60])
    options = f"model_id={model_id}" + "&encoding=gbk" * ("gbk" in query)
    replies = {
        "model": model,
        "npz": service.get(f"/models/{model_id}/npz"),
        "error-rate": service.post(f"/error-rate?{options}", rows),
        "predict": service.post(f"/predict?{options}&explain=3", head),
        "csv": service.post(f"/predict?{options}", head, {"Accept": "text/csv"}),
    }
    if name in _REPORTED:
        replies["report"] = service.get(f"/models/{model_id}/report")
    return replies


def cases(folder):
    return [Case(f"public/{name}", partial(_run, folder, name), compact=False) for name in _FILES]
