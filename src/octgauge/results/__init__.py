"""Result records, their table schemas, and the writers of tables, segmentation files and exports."""
