/**
 * Unlike File.text(), FileReader follows a byte order mark, so it also reads the UTF-16 that Windows programs write.
 * @param {File} file
 * @returns {Promise<string>}
 */
export function readText(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/\r\n?/g, "\n"));
    reader.onerror = () => reject(new Error("it is a folder, or cannot be read"));
    reader.readAsText(file);
  });
}
