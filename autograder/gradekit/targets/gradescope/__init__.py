"""What runs inside a bundle. These names are the places in its zip."""

ASSIGNMENT = "assignment"  # the data, and the model below: no submission may read it
MODEL = f"{ASSIGNMENT}/model.pickle"
DATA = f"{ASSIGNMENT}/files"
PLACEHOLDER = "gradekit_placeholder.py"
