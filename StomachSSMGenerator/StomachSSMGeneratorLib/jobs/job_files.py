"""File names that the tasks share with the controllers, which must not import the tasks."""

JSON_RESULT_FILENAME = "result.json"
